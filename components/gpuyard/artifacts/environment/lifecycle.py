"""An environment on a cluster. It can't be moved, so it is made in its place and marked once it is whole."""

import re
import threading
from pathlib import Path

from gpuyard import shell
from gpuyard.artifacts.environment.installer import Installer
from gpuyard.artifacts.environment.tools import UV_SETTINGS
from gpuyard.execution import layout
from gpuyard.execution.in_container import secrets_file
from gpuyard.execution.script import shell_text
from gpuyard.findings import Finding, GpuyardError, InputError, Location, Origin
from gpuyard.lifecycles.artifact import ArtifactLifecycle
from gpuyard.plan.environment import Environment, environment_of
from gpuyard.provider.schema import EnvironmentInputs, State
from gpuyard.remote.process import Result
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.scheduled import Scheduled
from gpuyard.spec.text_file import read_text, shown
from gpuyard.storage.build_folder import ToolError, build_path, new_build_folder

_NEAR_THE_QUOTA = 0.8


class EnvironmentLifecycle(ArtifactLifecycle[EnvironmentInputs, State]):
    inputs = EnvironmentInputs

    def is_intact(self, inputs: EnvironmentInputs, state: State) -> bool:
        return self.condition(inputs) == "whole"

    def create(self, inputs: EnvironmentInputs) -> State:
        self.claim(inputs)
        # It is looked at anew, since a purge may have taken only its record, and a run may be using it.
        if self.run(inputs, shell.join(["condition", inputs.path])).text.strip() == "whole":
            return State()
        # A login node is shared, and so is the cache, so they are made one at a time.
        with self.connection.storage.once(("environments",), threading.Lock):
            try:
                self._make(inputs)
            except UnreachableError:
                raise
            except GpuyardError:
                self.run(inputs, shell.join(["discard", inputs.artifact, inputs.path]))
                raise
        return State()

    def _make(self, inputs: EnvironmentInputs) -> None:
        folder, cache = f"{inputs.folder}/{inputs.path}", f"{inputs.folder}/{layout.CACHE}"
        spec, environment = Scheduled.model_validate(inputs.keys), environment_of(inputs.keys, Path.cwd(), Origin())
        preamble = _preamble(inputs, folder, cache)
        facts, pip_settings = self._survey(inputs, preamble)
        if inputs.cuda and facts["gpus"] == "0":
            preamble += f'\nexport CONDA_OVERRIDE_CUDA="${{CONDA_OVERRIDE_CUDA-{inputs.cuda}}}"'
        if existing := (spec.venv and spec.venv.path) or (spec.conda and spec.conda.name):
            self._link(inputs, preamble, "link_venv" if spec.venv else "link_conda", existing)
        elif inputs.keys:
            with new_build_folder(self.connection.transport, self.call, build_path(inputs)) as build:
                try:
                    Installer(build, preamble, folder, cache, facts, pip_settings, inputs.cuda).install(environment)
                except ToolError as error:
                    raise self._failure(inputs, environment, error.cause) from None
        self._finish(inputs, preamble)

    def _ask(self, script: str) -> Result:
        return self.connection.transport.run(f"exec </dev/null\n{script}", login=True)

    def _survey(self, inputs: EnvironmentInputs, preamble: str) -> tuple[dict[str, str], str]:
        result = self._ask(f"{preamble}\nsurvey && begin")
        head, _, pip_settings = result.text.partition("gpuyard-pip-file\n")
        if not (facts := dict(re.findall(r"(?m)^gpuyard-(\w+)=(.*)$", head))):
            cause = f"Its modules don't load on {inputs.host}: {result.tail(4)}"
            raise _error(inputs, "modules", cause, "See `module avail` there for the names.")
        self.confirm_written(inputs, result)
        return facts, pip_settings

    def _link(self, inputs: EnvironmentInputs, preamble: str, function: str, name: str) -> None:
        if self._ask(f"{preamble}\n{function} {shell.path(name)}").status:
            fix = "Correct it, or declare what it holds so that gpuyard makes it. If conda is a module, add `modules`."
            raise _error(inputs, "environment", f"There is no environment `{name}` on {inputs.host}.", fix)

    def _finish(self, inputs: EnvironmentInputs, preamble: str) -> None:
        jupyter = """"$folder/env/bin/python" -c 'import jupyterlab' 2>/dev/null || echo lacks-jupyter"""
        result = self._ask(f"{preamble}\n{jupyter * bool(inputs.needs_jupyter and inputs.keys)}\nfinish")
        self.confirm_written(inputs, result)
        if "lacks-jupyter" in result.text:
            self.call.warn("A notebook has this environment, which lacks JupyterLab.\n  fix: Add `jupyterlab` to it.")
        files = int(result.text.split()[-1])
        if inputs.file_quota and files >= _NEAR_THE_QUOTA * inputs.file_quota:
            self.call.warn(
                f"The environment has {files:,} files, and the site allows {inputs.file_quota:,}.\n"
                "  fix: Use an image, which is one file, or set the cluster's `dir` to storage with a larger quota."
            )

    def _failure(self, inputs: EnvironmentInputs, environment: Environment, log: str) -> InputError:
        cause = f"The environment can't be made on {inputs.host}. The end of its log:\n{log}"
        fix = "Check the packages' names and versions, and your quota. Any earlier environment is as it was."
        if place := line_at_fault(environment, log):
            return InputError(Finding("environment", "error", place.file, place.line, cause, fix))
        return _error(inputs, "environment", cause, fix)


def line_at_fault(environment: Environment, log: str) -> Location | None:
    """Finds the line of the first package that the solver's explanation names."""
    places: dict[str, Location] = {}
    for path in (path for path in environment.files if path.name != "uv.lock"):
        for number, line in enumerate(read_text(path, as_it_is=True).split("\n"), 1):
            listed = re.findall(r"""["']([A-Za-z][\w.-]*)""" if path.suffix == ".toml" else r"^[\s-]*([\w.-]+)", line)
            for name in listed:
                places.setdefault(name.lower().replace("_", "-"), Location(shown(path), number))
    explanation = re.split(r"Because|not be installed|incompatible|not available from", log, maxsplit=1)[1:]
    words = re.findall(r"[\w.-]+", "".join(explanation).lower().replace("_", "-"))
    return next((places[word] for word in words if word in places), None)


def _error(inputs: EnvironmentInputs, key: str, cause: str, fix: str) -> InputError:
    place = Location(**inputs.lines.get(key, {}))
    return InputError(Finding("environment", "error", place.file, place.line, cause, fix))


def _preamble(inputs: EnvironmentInputs, folder: str, cache: str) -> str:
    packages = f"{cache}/packages"
    settings = UV_SETTINGS | {"UV_CACHE_DIR": f"{packages}/uv", "CONDA_PKGS_DIRS": f"{packages}/conda"}
    # With `--torch-backend=auto`, uv would take a machine without a GPU for one that wants CPU builds.
    settings |= {"UV_CUDA_DRIVER_VERSION": inputs.driver} if inputs.driver else {}
    variables = f"folder={shell.quote(folder)} cache={shell.quote(cache)}"
    return "\n".join(
        [*inputs.modules, variables, secrets_file(settings), shell_text(Path(__file__).with_name("make.sh"))]
    )
