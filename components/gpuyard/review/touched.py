"""Finds the stacks that a change touches, and the files through which it does."""

from collections import defaultdict
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpuyard.offline import checked_plan
from gpuyard.plan.model import Plan
from gpuyard.review.git import Change
from gpuyard.review.inputs import Inputs, inputs_of, program_modules
from gpuyard.spec.project import Project, StackFile

POLICIES = "policies"
SOURCE = "components"
"""A project that has its own copy of gpuyard keeps it in this folder."""
_PROJECT_FILES = ("Pulumi.yaml", "Pulumi.yml", "pyproject.toml")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Touched:
    name: str
    before: Plan | None
    after: Plan | None
    reasons: list[str]

    @property
    def status(self) -> Literal["added", "changed", "deleted"]:
        return "added" if self.before is None else "deleted" if self.after is None else "changed"


def touched_stacks(change: Change) -> list[Touched]:
    _link_untracked_env_files(change, after := _plans(change.root))
    before = _plans(change.base_root)
    inputs = {
        name: [inputs_of(side[name]) if name in side else {} for side in (before, after)] for name in before | after
    }
    shared = _changed_shared_inputs(change, {path for sides in inputs.values() for side in sides for path in side})
    touched = []
    for name, (old, new) in sorted(inputs.items()):
        if through := shared | _changed_inputs(change, old, new):
            touched.append(Touched(name, before.get(name), after.get(name), _reasons(through)))
    return touched


def _plans(root: Path) -> dict[str, Plan]:
    """Findings name their files from `root`. A program's record is left out, since Git doesn't hold it."""
    with chdir(root):
        project = Project.around(root)
        if project is None or project.file.parent != root:
            return {}
        files = {name: path for name, path in project.stack_files().items() if path.is_file()}
        return {name: checked_plan(StackFile(path, root, project.name, name), ()) for name, path in files.items()}


def _link_untracked_env_files(change: Change, plans: dict[str, Plan]) -> None:
    """Links them into the base commit's copy, since their variables would otherwise all show as new."""
    for name in {Path(name) for plan in plans.values() for job in plan.workloads for name in job.spec.env_file}:
        own, link = change.root / name, change.base_root / name
        if own.is_file() and own.resolve().is_relative_to(change.top) and not link.exists() and change.ignores(name):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(own)


def _changed_shared_inputs(change: Change, of_stacks: set[Path]) -> Inputs:
    program = {*map(Path, _PROJECT_FILES), *program_modules(change.root), *program_modules(change.base_root)}
    # By Pulumi's custom the top requirements.txt is the program's, unless an image or a virtualenv names it.
    program |= {Path("requirements.txt")} - of_stacks
    return {
        path: "the policies" if path.is_relative_to(POLICIES) else "the program"
        for path in change.paths
        if path in program or path.is_relative_to(POLICIES) or path.is_relative_to(SOURCE)
    }


def _changed_inputs(change: Change, old: Inputs, new: Inputs) -> Inputs:
    # Git names a submodule, and not the files in it.
    found = {path: role for path, role in (old | new).items() if not change.paths.isdisjoint((path, *path.parents))}
    # An ignore file or a link can bring in files, or take them out, that have not changed themselves.
    if not found and any(path.name.endswith("ignore") or (change.root / path).is_symlink() for path in change.paths):
        return {path: role for path, role in (old | new).items() if (path in old) != (path in new)}
    return found


def _reasons(through: Inputs) -> list[str]:
    by_role = defaultdict(list)
    for path, role in sorted(through.items()):
        by_role[role].append(f"`{path}`")
    return [
        f"{role} ({', '.join(paths[:_MOST_NAMED])}"
        + (f" and {len(paths) - _MOST_NAMED} more)" if paths[_MOST_NAMED:] else ")")
        for role, paths in by_role.items()
    ]
