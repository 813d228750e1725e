"""Lists the files that a stack is made from, and those of the program that all stacks share."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuyard.findings import GpuyardError
from gpuyard.plan.build_inputs import context_of, definition_of, local_path, requirement_paths
from gpuyard.plan.code import read_tree
from gpuyard.plan.model import Plan
from gpuyard.spec.images import ImageSpec
from gpuyard.spec.stack import Entry
from gpuyard.spec.workloads import JobSpec, Workload

Inputs = dict[Path, str]
"""This maps each path, relative to the project's folder, to its role in the stack."""


def inputs_of(plan: Plan) -> Inputs:
    stack, root = plan.stack, plan.stack.file.root
    found = [(stack.file.path, "its file"), *((path, "an include") for path in stack.included)]
    for cluster in (*stack.clusters.values(), *stack.profiles):
        if cluster.spec.site:
            found.append(
                (
                    local_path(root, cluster.spec.site),
                    "the project's profile" if cluster in stack.profiles else f"the site profile of `{cluster.name}`",
                )
            )
    for image in stack.images.values():
        # What is missing is a finding, and the other side of the change lists it.
        with suppress(GpuyardError, OSError):
            found += [(path, f"the image `{image.name}`") for path in _of_image(image.spec, root)]
    found += [
        (local_path(root, each.spec.path), f"the data `{name}`") for name, each in stack.data.items() if each.spec.path
    ]
    code: set[str] = set()
    entries: list[Entry[Any]] = [*stack.notebooks.values(), *stack.services.values(), *stack.jobs.values()]
    for entry in entries:
        spec: Workload = entry.spec
        found += [(local_path(root, name), f"a .env file of `{entry.name}`") for name in spec.env_file]
        if isinstance(spec, JobSpec) and spec.script and "\n" not in spec.script:
            found.append((local_path(root, spec.script), f"the script of `{entry.name}`"))
        with suppress(GpuyardError):
            if spec.code and spec.code not in code:
                code.add(spec.code)
                tree = read_tree(local_path(root, spec.code), root)
                found += [(tree.folder / name, f"the code of `{entry.name}`") for name in tree.files]
    for workload in plan.workloads:
        files = workload.environment.files if workload.environment else ()
        found += [(path, f"the environment of `{workload.name}`") for path in files]
    found += [(root / finding.file, "a file with a finding") for finding in plan.findings if finding.file]
    inputs: Inputs = {}
    for path, role in found:
        for name in (path, os.path.realpath(path)):
            inputs.setdefault(Path(os.path.relpath(name, root)), role)
    return inputs


def _of_image(image: ImageSpec, root: Path) -> list[Path]:
    if image.definition:
        return list(definition_of(image, root).files.values())
    if image.base:
        return requirement_paths(image.requirements, root)
    context = context_of(image, root)
    entries = (context.folder / name for name in context.entries())
    return [context.dockerfile, *(path for path in entries if path.is_symlink() or not path.is_dir())]


def program_modules(root: Path) -> set[Path]:
    """Returns `__main__.py` and the project's own modules that it imports."""
    found, waiting = set(), [root / "__main__.py"]
    while waiting:
        if (path := waiting.pop()) not in found and path.is_file():
            found.add(path)
            waiting += _imported_by(path, root)
    return {Path(os.path.relpath(path, root)) for path in found}


def _imported_by(path: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                place = local_path(path, "../" * level) if level else root
                for part in filter(None, f"{package}.{alias.name}".split(".")):
                    place /= part
                    yield from (place.with_name(f"{part}.py"), place / "__init__.py")
