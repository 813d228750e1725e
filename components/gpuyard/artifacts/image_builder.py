"""Building an image with Podman, or with Docker where there is no Podman, here or on another host."""

import json
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuyard import shell
from gpuyard.artifacts.environment.layer import layer
from gpuyard.findings import GpuyardError
from gpuyard.plan import build_inputs
from gpuyard.plan.containerfile import containerfile
from gpuyard.provider.schema import RegistryAccess
from gpuyard.remote import logins
from gpuyard.remote.registry import is_loopback
from gpuyard.spec.images import ImageSpec, ImageWithEnvironment
from gpuyard.storage.build_folder import BuildFolder, ToolError, explaining_failure

_AUTH = "--authfile=auth.json"
_NOT_FOUND = 127
# These are Podman's form, Docker's and BuildKit's.
_STEP = re.compile(r"(\[\d+/\d+\] )?STEP \d+/\d+|Step \d+/\d+|#\d+ \[[^]]*\d+/\d+]")


@dataclass(frozen=True)
class Engine:
    """An engine is Podman, or a wrapper that takes Podman's arguments."""

    program: str = "podman"
    """The shell expands this word, so it may be a variable."""
    preamble: str = ""
    """This shell makes the program available, as by loading modules."""
    unpack_options: tuple[str, ...] = ()
    """Every command that unpacks layers gets these."""

    def command(self, *arguments: str) -> str:
        return f"{self.program} {shell.join(arguments)}"

    def script(self, *arguments: str) -> str:
        return f"{self.preamble}\n{self.command(*arguments)}"


PODMAN = Engine()


class Podman:
    _never_pull = "--pull=never"
    _save_options: tuple[str, ...] = ("--format=docker-archive",)

    def __init__(
        self,
        build: BuildFolder,
        registries: Mapping[str, RegistryAccess],
        preferred: str | None = None,
        engine: Engine = PODMAN,
    ) -> None:
        self._folder, self._engine = build, engine
        self._step = self._platform_warning = ""
        self._insecure_hosts = {access.host for access in registries.values() if access.insecure}
        # Passwords reach Podman in a private file. Another host gets only those of the stack's registries.
        config = logins.stored_config() if build.is_local else {"auths": {}, "credHelpers": {}}
        # Where two registries share a host, the preferred one comes last and wins.
        for _, access in sorted(registries.items(), key=lambda item: item[0] == preferred):
            if login := access.login(access.url):
                config["auths"] |= {access.url: login.entry(), access.host: login.entry()}
                config["credHelpers"].pop(access.host, None)
        self._keep_logins(config)

    def _keep_logins(self, config: dict[str, Any]) -> None:
        self._folder.put({"auth.json": json.dumps(config)})

    def build(
        self, image: ImageWithEnvironment, root: Path, platform: str, name: str, labels: Mapping[str, str]
    ) -> None:
        options = [*self._build_options(), f"--platform={platform}"]
        named = [f"--tag={name}", *(f"--label={key}={value}" for key, value in labels.items())]
        try:
            source = self._from_base(image, root, platform) if image.base else self._from_dockerfile(image, root)
            if not image.environment:
                self._run("build", *options, *named, *source)
                return
            self._run("build", *options, f"--tag={(base := f'localhost/gpuyard-base:{secrets.token_hex(6)}')}", *source)
            try:
                files = layer(image, root, base, self._user_of(base), platform)
                self._folder.put({f"layer/{path}": content for path, content in files.items()})
                self._run("build", *options, *named, "--file=layer/Containerfile", "layer")
            finally:
                self.untag(base)
        except ToolError as error:
            if error.status == _NOT_FOUND and not _STEP.match(self._step):
                cause = f"Building this image needs Podman or Docker, which {self._folder.machine} lacks."
                raise GpuyardError(cause, "Install one, or give the image a `build_on` host that has it.") from None
            fix = "Mend the step that failed."
            if "exec format error" in error.cause.lower():
                fix = f"To run {platform} programs, install qemu-user-static, or give the image a `build_on` host."
            raise GpuyardError(f"The build failed. The end of its log:\n{error.cause}", fix) from None

    def _build_options(self) -> list[str]:
        # The OCI format would drop a Dockerfile's SHELL and HEALTHCHECK.
        return [_AUTH, *self._engine.unpack_options, "--layers", "--format=docker"]

    def _user_of(self, image: str) -> str:
        return self._run("image", "inspect", "--format=user={{.Config.User}}", image)[-1].removeprefix("user=")

    def push(self, name: str) -> str:
        """Returns the registry's digest, which differs from the local one."""
        self._step = "pushing"
        fix = "Check the registry's `url`, and that your login may push there."
        with explaining_failure(f"{name} can't be pushed:", fix):
            self._run("push", _AUTH, *self._tls(name), "--digestfile=digest", name)
        return self._folder.run("cat digest")[-1]

    def fetch(self, reference: str, name: str) -> None:
        """Tags the image as `name`. It is pulled only if the store lacks it, as the user may have built it there."""
        self._step = "pulling"
        podman, pull = self._engine.program, self._engine.command(*self._pull(reference))
        # A pulled image keeps only our name, so removing that name frees its space.
        script = f"""{self._engine.preamble}
if {podman} image exists {reference}; then {podman} tag {reference} {name}
else {pull} && {podman} tag {reference} {name} && {{ {podman} untag {name} {reference} 2>/dev/null || true; }}; fi"""
        fix = "Check its name and tag, and its registry's login."
        with explaining_failure(f"{reference} can't be pulled on {self._folder.machine}:", fix):
            self._folder.run(script)

    def save(self, name: str, file: str) -> None:
        """Writes the file whole or not at all."""
        self._step, path = "saving", shell.quote(file)
        # The build folder may be on another disk, where a move is a copy.
        save = f'{self._engine.command("save", *self._save_options, name)} --output="$part"'
        script = f"""{self._engine.preamble}\npart={path}.$$.part\nrm -f {path}.*part
{save} && mv "$part" {path} || {{ rm -f "$part"; exit 1; }}"""
        fix = "Check the room in its /var/tmp, or set TMPDIR there."
        with explaining_failure(f"The image can't be saved on {self._folder.machine}:", fix):
            self._folder.run(script)

    def untag(self, name: str) -> None:
        """The image's layers stay for the next build, until `podman image prune`."""
        with suppress(ToolError):
            self._run("untag", name, name)

    def _from_dockerfile(self, image: ImageSpec, root: Path) -> list[str]:
        context = build_inputs.context_of(image, root)
        # Podman gets the same ignore rules that the hash of the inputs used.
        self._folder.put(
            {"ignore": "\n".join(context.ignore.lines()) + "\n", "Containerfile": context.dockerfile.resolve()}
        )
        if not self._folder.is_local:
            self._folder.put(
                {"context": context.folder.resolve()} | {f"context/{n}": context.folder / n for n in context.entries()}
            )
        arguments = [f"--build-arg={name}={value}" for name, value in (image.build_env | image.build_args).items()]
        files = [f"--ignorefile={self._folder.path}/ignore", f"--file={self._folder.path}/Containerfile"]
        return [*arguments, *files, str(context.folder) if self._folder.is_local else "context"]

    def _from_base(self, image: ImageSpec, root: Path, platform: str) -> list[str]:
        assert image.base
        self._step = "pulling"
        # Podman gives this prefix to the user's own builds, which are in no registry.
        if not image.base.startswith("localhost/"):
            self._run(*self._pull(image.base, f"--platform={platform}"))
        user = self._user_of(image.base)
        requirements = build_inputs.requirements_of(image.requirements, root)
        files = {f"context/requirements/{name}": text for name, text in requirements.texts.items()}
        self._folder.put(files | {"context/Containerfile": containerfile(image, requirements, user)})
        return [self._never_pull, "--file=context/Containerfile", "context"]

    def _pull(self, reference: str, *options: str) -> list[str]:
        # podman-hpc's own `pull` would also migrate the image, under a name that isn't ours to remove.
        return ["image", "pull", _AUTH, *self._engine.unpack_options, *self._tls(reference), *options, reference]

    def _tls(self, name: str) -> list[str]:
        host = name.partition("/")[0]
        return ["--tls-verify=false"] if host in self._insecure_hosts or is_loopback(host) else []

    def _run(self, *arguments: str) -> list[str]:
        def report(line: str) -> None:
            if step := _STEP.match(line):
                self._step = step[0]
            if "does not match the expected platform" in line:
                self._platform_warning = line
            self._folder.call.progress(line if step or not self._step else f"{self._step}: {line}")

        log = self._folder.run(self._engine.script(*arguments), report)
        # Podman only warns, and labels the image with the platform that was asked for.
        if self._platform_warning:
            cause = f"Its base image is for another platform. {self._platform_warning}"
            raise GpuyardError(cause, "Choose one that exists for the cluster's.")
        return log
