"""An environment's Python packages as files and arguments for uv or for pip."""

import configparser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuyard.artifacts.environment.tools import run_uv
from gpuyard.plan.environment import Environment

Staged = tuple[dict[str, str], list[str]]
"""The files that go in the build folder, and the arguments that name the packages."""


def for_uv(environment: Environment) -> Staged:
    """uv reads a project's own file, and so follows its `tool.uv.sources`."""
    files, arguments = _listed(environment)
    if text := environment.project.get("pyproject.toml"):
        return files | {"pyproject.toml": text}, [*arguments, "--requirement=pyproject.toml"]
    return files, arguments


def for_pip(environment: Environment) -> Staged:
    files, arguments = _listed(environment)
    return files, [*arguments, *environment.dependencies]


def _listed(environment: Environment) -> Staged:
    requirements = environment.requirements
    files = {f"requirements/{name}": text for name, text in requirements.texts.items()}
    arguments = [f"--requirement=requirements/{name}" for name in requirements.named]
    for line in environment.pip:
        arguments += line.split(None, 1) if line.startswith("-") else [line]
    if "uv.lock" in environment.project:
        return files | {"locked.txt": _locked(environment.project)}, [*arguments, "--constraint=locked.txt"]
    return files, arguments


def _locked(project: Mapping[str, str]) -> str:
    """The lock gives only the versions, so that the packages can come from the site's own mirror or wheelhouse."""
    with TemporaryDirectory() as folder:
        for name, text in project.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        options = ("--frozen", "--no-dev", "--no-hashes", "--no-emit-local", "--no-header", "--no-annotate")
        return run_uv("export", "--offline", *options, folder=folder)


def site_options(settings: str, names_an_index: bool) -> list[str]:
    """Turns pip's settings into options for uv, which doesn't read them. A later file wins."""
    values: dict[str, list[str]] = {}
    for text in settings.split("gpuyard-pip-file\n"):
        parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
        with suppress(configparser.Error):
            parser.read_string(text)
        for section in filter(parser.has_section, ("global", "install")):
            values |= {key.replace("_", "-"): (value or "").split() for key, value in parser.items(section)}
    # To pip, the index in a requirements file wins over the site's.
    keys = ["extra-index-url", "find-links", "constraint", "only-binary", "no-binary", "trusted-host"]
    options = [
        f"--{key}={value}" for key in keys + ["index-url"] * (not names_an_index) for value in values.get(key, ())
    ]
    has_no_index = "".join(values.get("no-index", ())).lower() in ("1", "true", "yes", "on")
    return options + ["--no-index"] * has_no_index
