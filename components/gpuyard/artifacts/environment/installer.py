"""Installing an environment's packages on a machine. One without a network gets them through this one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuyard import shell
from gpuyard.artifacts.environment.packages import for_uv, site_options
from gpuyard.artifacts.environment.tools import program, run_uv
from gpuyard.execution.in_container import secrets_file
from gpuyard.plan.environment import Environment
from gpuyard.remote import conda_packages
from gpuyard.remote.conda_packages import conda_platform
from gpuyard.storage.build_folder import BuildFolder, ToolError

_NO_NETWORK = re.compile(
    r"(?i)dns error|failed to lookup|could(n't| not) (resolve|connect)|connection (refused|timed out|failed)"
    r"|tcp connect error|network is unreachable|operation timed out|timeout was reached"
    r"|CondaHTTPError|no CA certificates"
)


@dataclass
class Installer:
    build: BuildFolder
    preamble: str
    """This shell loads the modules, and sets `folder` and `cache`."""
    folder: str
    cache: str
    facts: Mapping[str, str]
    """These are the lines of make.sh's survey."""
    pip_settings: str
    cuda: str | None

    def install(self, environment: Environment) -> None:
        prefix = f"{self.folder}/env"
        if environment.conda:
            self._conda(prefix, environment.conda, environment.channels)
            self._keep_variables(prefix, environment.variables)
        else:
            self._virtualenv(prefix, environment.python)
        files, arguments = for_uv(environment)
        if arguments:
            self._pip(prefix, files, arguments)

    def _run(self, *commands: str) -> list[str]:
        return self.build.run(f"{self.preamble}\n{' && '.join(commands)}")

    def _tool(self, name: str, found: str) -> str:
        if found:
            return found
        here = program(name, conda_platform(self.facts["machine"]))
        if self.build.is_local:
            return str(here)
        self.build.put({name: here})
        self._run('mkdir -p "$cache/tools"', f'mv {name} "$cache/tools/"')
        return f"{self.cache}/tools/{name}"

    @cached_property
    def _uv(self) -> str:
        return shell.quote(self._tool("uv", self.facts["uv"]))

    def _virtualenv(self, prefix: str, python: str | None) -> None:
        """A Python that the machine lacks comes from conda-forge, since that can be had without a network too."""
        make = f"{self._uv} venv --no-project {shell.quote(prefix)} --python"
        wanted = shell.quote(python) if python else '"$(command -v python3 || echo 3)"'
        try:
            self._run(f"{make} {wanted}")
        except ToolError as error:
            if "No interpreter found" not in error.cause:
                raise
            spec = f"python={python}" if python and python[0].isdigit() else f"python{python or ''}".replace(" ", "")
            self._conda(f"{self.folder}/python", [spec], ["conda-forge"])
            self._run(f'{make} "$folder/python/bin/python"')

    def _conda(self, prefix: str, specs: Sequence[str], channels: Sequence[str]) -> None:
        create = shell.join([self._tool("micromamba", self.facts["conda"]), "create", "--yes", "--prefix", prefix])
        sources = ["--override-channels", *(f"--channel={name}" for name in channels)]
        try:
            self._run(f"{create} {shell.join([*sources, *specs])}")
        except ToolError as error:
            if self.build.is_local or not _NO_NETWORK.search(error.cause):
                raise
            self.build.call.progress("it has no network, so this machine downloads the packages")
            has = {"glibc": self.facts["libc"].rpartition(" ")[2] or "2.17"} | (
                {"cuda": self.cuda} if self.cuda else {}
            )
            with TemporaryDirectory() as here:
                names = conda_packages.download(specs, channels, conda_platform(self.facts["machine"]), has, Path(here))
                listing = "".join(f"{Path(self.build.path, 'conda', name).as_uri()}\n" for name in names)
                self.build.put({"conda.txt": f"@EXPLICIT\n{listing}", **{f"conda/{n}": Path(here, n) for n in names}})
            self._run(f"rm -rf {shell.quote(prefix)}", f"{create} --offline --file conda.txt")

    def _keep_variables(self, prefix: str, variables: Mapping[str, str]) -> None:
        hooks = shell.quote(f"{prefix}/etc/conda/activate.d")
        self._run(f"mkdir -p {hooks}", f"printf %s {shell.quote(conda_variables(variables))} >{hooks}/gpuyard.sh")

    def _pip(self, prefix: str, files: Mapping[str, str], arguments: Sequence[str]) -> None:
        self.build.put(files)
        names_an_index = re.search(r"(?m)^\s*(-i|--index-url)\b", "\n".join([*files.values(), *arguments]))
        words = ["pip", "install", f"--python={prefix}/bin/python", *arguments]
        install = f"{self._uv} {shell.join([*words, *site_options(self.pip_settings, bool(names_an_index))])}"
        try:
            self._run(install)
        except ToolError as error:
            if self.build.is_local or not _NO_NETWORK.search(error.cause):
                raise
            try:
                # The site's wheelhouse may have them all.
                self._run(f"{install} --offline")
            except ToolError:
                self._pip_from_here(prefix, files, arguments)

    def _pip_from_here(self, prefix: str, files: Mapping[str, str], arguments: Sequence[str]) -> None:
        self.build.call.progress("it has no network, so this machine downloads the packages")
        version = self._run(f"{shell.quote(prefix)}/bin/python -V")[-1].split()[-1]
        libc = min(self.facts["libc"].rpartition(" ")[2] or "2.17", "2.40")
        # uv knows no platform between these two, and none between the second and 2.31.
        libc = libc if libc >= "2.31" else "2.28" if libc >= "2.28" else "2.17"
        platform = f"{self.facts['machine'].split()[-1]}-manylinux_{libc.replace('.', '_')}"
        with TemporaryDirectory() as here:
            for name, text in files.items():
                Path(here, name).parent.mkdir(parents=True, exist_ok=True)
                Path(here, name).write_text(text, encoding="utf-8")
            # The programs of a relocatable virtualenv start the Python that is beside them.
            run_uv("venv", "--no-project", "--relocatable", "made", folder=here)
            own = set((top := Path(here, "made")).rglob("*"))
            target = ("--python=made", f"--python-version={version}", f"--python-platform={platform}")
            run_uv("pip", "install", *target, *arguments, folder=here)
            library = f"lib/python{version.rpartition('.')[0]}/"
            added = (path for path in top.rglob("*") if path not in own and path.is_file())
            self.build.put({"made/" + re.sub(r"^lib/python[^/]*/", library, str(p.relative_to(top))): p for p in added})
        self._run(f"cp -Rf made/. {shell.quote(prefix)}")


def conda_variables(variables: Mapping[str, str]) -> str:
    """Returns a hook for its activation. Without PYTHONNOUSERSITE, ~/.local would shadow the environment's packages."""
    return secrets_file({"PYTHONNOUSERSITE": "1", **variables})
