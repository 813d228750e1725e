"""Making a project, or adding a stack to one. After a failure, nothing new is left."""

import os
import re
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpuyard.findings import GpuyardError
from gpuyard.spec.project import PROJECT_FILES, Project, StackFile
from gpuyard.spec.text_file import shown
from gpuyard.spec.yaml_file import read_yaml
from gpuyard.start import passphrase, schema
from gpuyard.start.first_stack import FirstStack
from gpuyard.start.new_files import is_taken, make_file, make_folder
from gpuyard.start.pulumi_cli import PulumiCli, PulumiError
from gpuyard.start.templating import render

_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}"
NEEDED = {
    "Pulumi.yaml": "Pulumi.yaml",
    "__main__.py": "program.py",
    "policies/PulumiPolicy.yaml": "PulumiPolicy.yaml",
    "policies/__main__.py": "pack.py",
    ".runtime/bin/python": "python.sh",
    ".runtime/bin/pulumi-resource-gpuyard": "plugin.sh",
    ".runtime/.gitignore": "runtime.gitignore",
    ".state/.gitignore": "state.gitignore",
}
_HELPFUL = {".gitignore": "project.gitignore", ".vscode/settings.json": "vscode.json"}


@dataclass(frozen=True)
class Target:
    stack: StackFile
    is_new_project: bool


@dataclass
class Outcome:
    kept: list[str] = field(default_factory=list)
    """These files existed already, so they were kept in place of a new project's."""
    passphrase_file: Path | None = None
    """This is set while the user has yet to tell Pulumi of the file."""


def find_target(folder: Path, name: str | None, stack: str | None) -> Target:
    for option, value in (("--name", name), ("--stack", stack)):
        if value is not None and not re.fullmatch(_NAME, value):
            fix = f"Give {option} at most 60 letters, digits, `_`, `.` and `-`."
            raise GpuyardError(f"`{value}` can't be a name.", fix)
    root = Path(os.path.realpath(folder))
    if any(os.path.lexists(root / name) for name in PROJECT_FILES):
        return Target(_stack_of_existing(root, name, stack), False)
    name = name or re.sub(r"[^A-Za-z0-9_.-]+", "-", root.name)[:60].strip("_.-") or "gpu-work"
    stack = stack or "dev"
    return Target(StackFile(root / "stacks" / f"Pulumi.{stack}.yaml", root, name, stack), True)


def _stack_of_existing(root: Path, name: str | None, stack: str | None) -> StackFile:
    project = Project.around(root)
    if not project or project.file.parent != root or not _has_our_plugin(project):
        raise GpuyardError(f"{root} holds another Pulumi project.", "Name a new folder: `gpuyard init FOLDER`.")
    if name not in (None, project.name):
        raise GpuyardError(f"The project here is called `{project.name}`.", "Leave out --name.")
    if stack is None and project.stack_files():
        return project.stack(None)
    return StackFile(project.file_of(stack or "dev"), root, project.name, stack or "dev")


def _has_our_plugin(project: Project) -> bool:
    match read_yaml(project.file).data:
        case {"plugins": {"providers": [*providers]}}:
            return any(isinstance(provider, dict) and provider.get("name") == "gpuyard" for provider in providers)
    return False


def refuse_clashes(target: Target) -> None:
    """This is called before the user is asked anything."""
    root = target.stack.root
    if target.is_new_project and (taken := [name for name in NEEDED if os.path.lexists(root / name)]):
        cause = f"{root} has its own {', '.join(taken)}, and no file is ever replaced."
        raise GpuyardError(cause, "Name a new folder: `gpuyard init FOLDER`.")


def make(target: Target, first: FirstStack | None, pulumi: PulumiCli) -> Outcome:
    """Without `first`, the stack's file is there already."""
    outcome, stack = Outcome(), target.stack
    try:
        with ExitStack() as undo:
            if target.is_new_project:
                outcome.kept = _write_project(stack, undo)
            _fit_to_this_machine(stack.root, undo)
            if first:
                _create(stack, pulumi, undo)
                _write_stack(stack, first)
            else:
                _select(stack, pulumi, undo)
            undo.pop_all()
    except OSError as error:
        cause = f"{error.filename or stack.root} can't be made: {error.strerror}."
        raise GpuyardError(cause, "Check that path, your rights there and your quota.") from None
    if not passphrase.is_given() and passphrase.own_file().exists():
        outcome.passphrase_file = passphrase.own_file()
    return outcome


def _write_project(stack: StackFile, undo: ExitStack) -> list[str]:
    files = {name: render(template, name=stack.project) for name, template in (NEEDED | _HELPFUL).items()}
    files |= {f"schemas/{kind}.json": schema.text_of(kind) for kind in schema.FILE_KINDS}
    kept = [name for name in files if is_taken(stack.root / name)]
    for name, text in files.items():
        if name not in kept:
            make_file(stack.root / name, text, undo, 0o777 if text.startswith("#!") else 0o666)
    return kept


def _fit_to_this_machine(root: Path, undo: ExitStack) -> None:
    """Restores what a copy of a project may lack: the state's folder, execute bits and this Python's path."""
    project = Project.around(root)
    has_own_state = project and (project.backend or "").partition("?")[0] == "file://.state"
    if has_own_state and not is_taken(root / ".state/.gitignore"):
        make_file(root / ".state/.gitignore", render("state.gitignore"), undo)
    for script in (root / name for name in NEEDED if name.startswith(".runtime/bin/")):
        if script.is_file() and not os.access(script, os.X_OK):
            script.chmod(script.stat().st_mode | 0o111)
    if (note := root / ".runtime/installed-at").parent.is_dir():
        if not note.exists():
            undo.callback(note.unlink, missing_ok=True)
        note.write_bytes(os.fsencode(sys.executable))


def _create(stack: StackFile, pulumi: PulumiCli, undo: ExitStack) -> None:
    if not passphrase.is_given():
        passphrase.make_own_file(undo)
    make_folder(stack.path.parent, undo)
    if not is_taken(stack.path):
        undo.callback(stack.path.unlink, missing_ok=True)

    def run(*arguments: str) -> None:
        pulumi.run("stack", *arguments, folder=stack.root, env=passphrase.variables())

    def remove() -> None:
        with suppress(PulumiError):
            run("rm", "--yes", "--preserve-config", stack.name)

    try:
        run("init", stack.name, "--secrets-provider", "passphrase")
    except PulumiError as error:
        if "incorrect passphrase" in error.cause:
            raise _other_passphrase(stack) from None
        if "already exists" in error.cause:
            cause = f"Pulumi's state has a stack `{stack.name}` of `{stack.project}` already."
            raise GpuyardError(cause, "Choose another name with --stack.") from None
        raise
    undo.callback(remove)


def _select(stack: StackFile, pulumi: PulumiCli, undo: ExitStack) -> None:
    try:
        pulumi.run("stack", "select", stack.name, folder=stack.root)
    except PulumiError as error:
        if "no stack named" not in error.cause:
            raise
        _create(stack, pulumi, undo)


def _other_passphrase(stack: StackFile) -> GpuyardError:
    fix = (
        "Set PULUMI_CONFIG_PASSPHRASE to that one. Or, for a stack of your own,\n"
        "  run `gpuyard init --stack NAME` and copy the `config:` that you need."
    )
    return GpuyardError(f"{shown(stack.path)} was made with another passphrase.", fix)


def _write_stack(stack: StackFile, first: FirstStack) -> None:
    """Keeps the salt that Pulumi has just written. Our text is added afterwards, since Pulumi would reformat it."""
    salt = stack.path.read_text(encoding="utf-8") if stack.path.exists() else ""
    head = ""
    if (path := stack.root / "schemas/stack.json").exists():
        head = f"# yaml-language-server: $schema={os.path.relpath(path, stack.path.parent)}\n"
    stack.path.write_text(head + salt + first.text, encoding="utf-8")
