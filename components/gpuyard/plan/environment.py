"""A workload's `venv` or `conda`, with the files of this machine that it is made from."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from gpuyard.findings import Finding, InputError, Origin
from gpuyard.plan.build_inputs import MissingInputError, Requirements, local_path, requirement_paths, requirements_of
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.base import Line, Lines, Model, TextOrNumber, VariableName
from gpuyard.spec.environments import Venv
from gpuyard.spec.scheduled import Scheduled
from gpuyard.spec.text_file import is_file, read_text, shown
from gpuyard.spec.validation import validate
from gpuyard.spec.yaml_file import read_yaml

_PROJECT_FILES = ("pyproject.toml", "uv.lock", ".python-version")
_LOCAL_PACKAGE = re.compile(r"(?m)^[ \t]*(?:(?:-e|--editable)[ \t=]*)?(\.\.?(?:[/\[]\S*)?)[ \t]*(?:#.*)?$")


@dataclass(frozen=True)
class Environment:
    """It holds all that decides what is installed, so its hash names it."""

    conda: list[str] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    pip: list[str] = field(default_factory=list)
    requirements: Requirements = field(default_factory=lambda: Requirements((), {}))
    project: dict[str, str] = field(default_factory=dict)
    """This has the texts of a project's files, by their names."""
    files: list[Path] = field(default_factory=list)

    @property
    def hash(self) -> str:
        settings = tomllib.loads(self.project.get("pyproject.toml", ""))
        # A new version number or a linter's setting installs nothing else.
        project = [self.dependencies, settings.get("tool", {}).get("uv"), self._locked()]
        texts = [self.requirements.named, self.requirements.texts]
        return short_hash(self.conda, self.channels, self.variables, self.python, self.pip, texts, project)

    @property
    def dependencies(self) -> list[str]:
        return list(tomllib.loads(self.project.get("pyproject.toml", "")).get("project", {}).get("dependencies", ()))

    def _locked(self) -> list[str]:
        packages = tomllib.loads(self.project.get("uv.lock", "")).get("package", ())
        return [str(package) for package in packages if "." not in package.get("source", {}).values()]


def environment_of(keys: Mapping[str, Any], root: Path, origin: Origin) -> Environment:
    """`keys` has `venv` or `conda`, as a stack file does. `origin` is that key's."""
    spec = Scheduled.model_validate(keys)
    try:
        if spec.conda and spec.conda.file:
            return _of_conda(local_path(root, spec.conda.file))
        return _of_venv(spec.venv, root) if spec.venv else Environment()
    except MissingInputError as error:
        raise InputError(origin.error("missing-file", f"`{next(iter(keys))}`: {error.cause}", error.fix)) from None


def keys_of(spec: Model) -> dict[str, Any]:
    return spec.changed_keys("venv", "conda")


def local_packages(environment: Environment) -> Iterator[Finding]:
    """Finds lines such as `-e .`, which name a folder that only this machine has."""
    for path, text in zip(environment.files, environment.requirements.texts.values(), strict=False):
        for found in _LOCAL_PACKAGE.finditer(text):
            cause = (
                f"`{found[0].strip()}` installs from a folder, and a change of code must not rebuild an environment."
            )
            fix = f"Remove the line. Add `project: {found[1].partition('[')[0]}` to `venv`, and send it with `code`."
            yield Finding("unsupported", "error", shown(path), text.count("\n", 0, found.start()) + 1, cause, fix)


def _of_venv(venv: Venv, root: Path) -> Environment:
    requirements = requirements_of(venv.requirements, root)
    files, project, python = requirement_paths(venv.requirements, root), {}, venv.python
    if venv.project:
        folder = local_path(root, venv.project)
        folder = folder.parent if folder.name in _PROJECT_FILES else folder
        if not is_file(folder / "pyproject.toml"):
            raise MissingInputError("venv", folder / "pyproject.toml")
        project = {name: read_text(folder / name, as_it_is=True) for name in _PROJECT_FILES if is_file(folder / name)}
        files += [folder / name for name in project]
        pinned = re.match(r"3\.\d+", project.pop(".python-version", ""))
        needed = _project_table(folder, project).get("requires-python")
        python = python or (pinned and pinned[0]) or needed
    return Environment(python=python, pip=list(venv.pip), requirements=requirements, project=project, files=files)


def _project_table(folder: Path, texts: Mapping[str, str]) -> dict[str, Any]:
    tables = {}
    for name, text in texts.items():
        try:
            tables[name] = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            line = int(found[1]) if (found := re.search(r"line (\d+)", str(error))) else None
            cause = f"This is not valid TOML: {error}."
            raise InputError(Finding("syntax", "error", shown(folder / name), line, cause, "Mend it.")) from None
    table = tables["pyproject.toml"].get("project")
    if not isinstance(table, dict) or "dependencies" in table.get("dynamic", ()):
        cause = "It lists no `dependencies` under `[project]`, and gpuyard runs no build tool to find them."
        fix = "List them there, or export them to a file and name that under `requirements`."
        raise InputError(Finding("unsupported", "error", shown(folder / "pyproject.toml"), 1, cause, fix))
    return table


def _pip_section(value: object) -> object:
    return value if isinstance(value, dict) else {"conda": value}


class _Dependency(Model):
    conda: Line | None = None
    pip: Lines = ()


class _CondaFile(Model):
    model_config = ConfigDict(extra="ignore")

    channels: Lines = ()
    dependencies: tuple[Annotated[_Dependency, BeforeValidator(_pip_section)], ...]
    variables: dict[VariableName, TextOrNumber] = Field(default_factory=dict)


def _of_conda(path: Path) -> Environment:
    if not is_file(path):
        raise MissingInputError("conda", path)
    document = read_yaml(path)
    if document.findings:
        raise InputError(*document.findings)
    file = validate(_CondaFile, document.data, document.origin, "the environment")
    lines = [line for each in file.dependencies for line in each.pip]
    included = {
        line: found[1] for line in lines if (found := re.fullmatch(r"(?:-r|--requirement)[ =]*(?:file:)?(.+)", line))
    }
    requirements = requirements_of(included.values(), path.parent)
    packages = [each.conda for each in file.dependencies if each.conda]
    has_python = any(re.match(r"(.*::)?python(?![\w-])", name) for name in packages)
    return Environment(
        conda=packages + ["python"] * (not has_python and bool(lines or not packages)),
        channels=[name for name in file.channels if name != "nodefaults"] or ["conda-forge"],
        variables=file.variables,
        pip=[line for line in lines if line not in included],
        requirements=requirements,
        files=[*requirement_paths(included.values(), path.parent), path],
    )


def project_folders(venv: Venv | None, code: str | None, root: Path) -> list[str]:
    """Lists the folders of `code` that a project is imported from, since it is not installed."""
    if not (venv and venv.project and code):
        return []
    folder, top = local_path(root, venv.project), local_path(root, code)
    folder = folder.parent if folder.name in _PROJECT_FILES else folder
    return [
        str(each.relative_to(top)) for each in (folder / "src", folder) if each.is_relative_to(top) and each.is_dir()
    ]
