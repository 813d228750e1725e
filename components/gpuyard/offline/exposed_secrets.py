"""A .env file that holds a secret must not travel as a plain file, among the code or in an image's context."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpuyard.findings import Finding, GpuyardError, Severity
from gpuyard.plan.build_inputs import context_of, local_path
from gpuyard.plan.code import read_tree
from gpuyard.plan.model import AnyWorkload, Plan, recipe_of
from gpuyard.spec.env_file import read_env_file
from gpuyard.spec.text_file import shown


def check(plan: Plan) -> Iterator[Finding]:
    holders = {path: (workload, index) for workload in plan.workloads for path, index in _with_secrets(workload)}
    for path, (workload, index) in holders.items():
        # A folder that can't be read is another check's finding.
        with suppress(GpuyardError):
            for where, ignore_file, severity in _destinations(plan, path):
                cause = f"{shown(path)} holds a secret, and would be copied as plain text into {where}."
                fix = f"List it in {ignore_file}, or move it. The workload gets its variables all the same."
                yield workload.origin.at("env_file", index).finding("exposed-secret", severity, cause, fix)


def _with_secrets(workload: AnyWorkload) -> Iterator[tuple[Path, int]]:
    for index, written in enumerate(workload.spec.env_file if workload.own_secrets else ()):
        with suppress(GpuyardError):
            settings = read_env_file(path := local_path(workload.root, written), {})
            if any(name in settings and settings[name].text for name in workload.own_secrets):
                yield path, index


def _destinations(plan: Plan, path: Path) -> Iterator[tuple[str, str, Severity]]:
    root = plan.stack.file.root
    for code in sorted({workload.spec.code for workload in plan.workloads if workload.spec.code}):
        folder = local_path(root, code)
        if path.is_relative_to(folder) and (name := str(path.relative_to(folder))) in read_tree(folder, root).files:
            if name in read_tree(folder, root, as_format_1=True).files:
                yield f"the code `{code}`", ".gitignore", "error"
            else:
                yield f"the code `{code}`", ".gitignore and run `git rm --cached` on it", "warning"
    recipes = filter(None, (recipe_of(workload.image) for workload in plan.workloads))
    for name, spec in {recipe.name: recipe.spec for recipe in recipes}.items():
        if spec.context or spec.dockerfile:
            context = context_of(spec, root)
            folder = context.folder
            if path.is_relative_to(folder) and not context.ignore.ignores(str(path.relative_to(folder))):
                yield f"the context of the image `{name}`", "its .containerignore", "error"
