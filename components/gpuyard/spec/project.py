"""Finding a stack's file from the Pulumi project around it."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from gpuyard.findings import GpuyardError, InputError, Origin, suggest
from gpuyard.spec.overrides import Overrides
from gpuyard.spec.text_file import shown
from gpuyard.spec.yaml_file import Document, read_yaml

PROJECT_FILES = ("Pulumi.yaml", "Pulumi.yml")
PROFILE_KEY = "gpuyard:profile"
RECORDS = ".gpuyard"
"""This folder of the project holds the records of what a Python program declared."""


@dataclass(frozen=True)
class StackFile:
    path: Path
    root: Path
    """The folder that the file's relative paths start from."""
    project: str
    name: str
    overrides: Overrides | None = None
    organisation: str = ""
    """On Pulumi Cloud, this is what comes before the name, with its slash."""

    @property
    def name_for_pulumi(self) -> str:
        return self.organisation + self.name


@dataclass(frozen=True)
class Project:
    file: Path
    name: str
    stack_folder: Path
    backend: str
    profiles: tuple[tuple[object, Origin], ...] = ()
    """These are the administrator's profiles as the project's file has them."""

    @classmethod
    def around(cls, folder: Path) -> "Project | None":
        candidates = (parent / name for parent in (folder, *folder.parents) for name in PROJECT_FILES)
        if not (file := next(filter(Path.is_file, candidates), None)):
            return None
        document = read_yaml(file)
        settings = document.data if isinstance(document.data, dict) else {}
        try:
            stack_folder = (file.parent / str(settings.get("stackConfigDir") or ".")).resolve()
            stack_folder.is_dir()
        except (OSError, ValueError, RuntimeError):
            cause, fix = "`stackConfigDir` can't be opened as a folder.", "Name one that you can read, like `stacks`."
            raise InputError(document.origin.at("stackConfigDir").error("invalid-value", cause, fix)) from None
        backend = str(found.get("url", "")) if isinstance(found := settings.get("backend"), dict) else ""
        return cls(file, str(settings.get("name", "gpuyard")), stack_folder, backend, _profiles(document))

    @classmethod
    def here(cls) -> "Project":
        if project := cls.around(Path.cwd()):
            return project
        raise GpuyardError("There is no Pulumi.yaml here or above.", "Go to your project's folder.")

    def stack_files(self) -> dict[str, Path]:
        found = sorted(self.stack_folder.glob(f"Pulumi.*{self.file.suffix}"))
        recorded = {path.stem: self.file_of(path.stem) for path in (self.file.parent / RECORDS).glob("*.json")}
        return recorded | {path.stem.removeprefix("Pulumi."): path for path in found}

    def file_of(self, stack: str) -> Path:
        return self.stack_folder / f"Pulumi.{stack}{self.file.suffix}"

    def stack(self, name: str | None) -> StackFile:
        files = self.stack_files()
        name = name or self._selected_stack() or (next(iter(files)) if len(files) == 1 else None)
        if name is None:
            fix = f"Add `-s STACK`, or run `pulumi stack select`. The stacks are: {', '.join(files) or 'none'}."
            raise GpuyardError("No stack is selected.", fix)
        organisation, name = name[: name.rfind("/") + 1], name.rpartition("/")[2]
        # A stack that is named without one means the selected stack's.
        if not organisation and (selected := self._selected_stack() or "").endswith(f"/{name}"):
            organisation = selected.removesuffix(name)
        # Backends other than Pulumi Cloud have just this one, which need not be said.
        organisation = "" if organisation.startswith("organization/") else organisation
        if name not in files:
            expected = shown(self.file_of(name))
            raise GpuyardError(f"The stack `{name}` has no file {expected}.", suggest(name, files, "Or write it."))
        return StackFile(files[name], self.file.parent, self.name, name, organisation=organisation)

    def _selected_stack(self) -> str | None:
        """Reads Pulumi's workspace file, since asking the CLI needs a login to the state's backend."""
        if name := os.environ.get("PULUMI_STACK"):
            return name
        home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
        key = hashlib.sha1(bytes(self.file), usedforsecurity=False).hexdigest()
        try:
            note = json.loads((home / "workspaces" / f"{self.name}-{key}-workspace.json").read_text())
        except (OSError, ValueError):
            return None
        # Newer CLIs keep a selected stack for each backend.
        selected: dict[str, str] = note.get("stacks") or {"": note.get("stack", "")}
        only = next(iter(selected.values())) if len(set(selected.values())) == 1 else None
        return selected.get(os.environ.get("PULUMI_BACKEND_URL") or self.backend, only) or None


def _profiles(document: Document) -> tuple[tuple[object, Origin], ...]:
    """Pulumi wants anything but a plain value below `value`."""
    config = document.data.get("config") if isinstance(document.data, dict) else None
    written, origin = (
        config.get(PROFILE_KEY) if isinstance(config, dict) else None,
        document.origin.at("config", PROFILE_KEY),
    )
    if isinstance(written, dict) and "value" in written:
        written, origin = written["value"], origin.at("value")
    if isinstance(written, list):
        return tuple((each, origin.at(index)) for index, each in enumerate(written))
    return () if written is None else ((written, origin),)


def stack_of_program(project_name: str, name: str) -> StackFile:
    """A Python program needs no stack file, and one under the Automation API has no project's folder either."""
    project = Project.around(Path.cwd())
    if project and project.name == project_name:
        return StackFile(project.file_of(name), project.file.parent, project_name, name)
    return StackFile(Path.cwd() / f"Pulumi.{project_name}.{name}.yaml", Path.cwd(), project_name, name)


def find_stack(name: str | None = None, file: Path | None = None) -> StackFile:
    """Returns the stack in `file`. Without one, it is the current project's named stack, or its selected one."""
    if file is None:
        return Project.here().stack(name)
    file = file.parent.resolve() / file.name
    name = name or file.stem.removeprefix("Pulumi.")
    project = Project.around(file.parent)
    if project and project.stack_folder == file.parent:
        return StackFile(file, project.file.parent, project.name, name)
    return StackFile(file, file.parent, "gpuyard", name)
