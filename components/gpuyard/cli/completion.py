"""The names that a shell offers on Tab. A faulty file gives fewer of them, and never a message."""

from pathlib import Path

import typer

from gpuyard import sites
from gpuyard.findings import GpuyardError
from gpuyard.spec.project import Project, find_stack
from gpuyard.spec.stack import Stack, read_stack


def site_names() -> list[str]:
    return list(sites.built_in())


def stack_names() -> list[str]:
    try:
        project = Project.around(Path.cwd())
    except GpuyardError:
        return []
    return list(project.stack_files()) if project else []


def cluster_names(ctx: typer.Context) -> list[str]:
    return list(stack.clusters.written) if (stack := _stack(ctx)) else []


def workload_names(ctx: typer.Context) -> list[str]:
    if not (stack := _stack(ctx)):
        return []
    return list(dict.fromkeys((*stack.jobs.written, *stack.notebooks.written, *stack.services.written)))


def _stack(ctx: typer.Context) -> Stack | None:
    try:
        return read_stack(find_stack(ctx.params.get("stack")), sites.read_cluster)
    except GpuyardError:
        return None
