"""Finds what could not work as written on any kind of cluster."""

import os
import re
from collections.abc import Iterator
from graphlib import CycleError

from gpuyard import shell
from gpuyard.execution.servers import TOKEN_VARIABLE
from gpuyard.findings import Finding, suggest
from gpuyard.offline import data, environments, keys, placeholders, unsent_code
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.faults import Fault, as_errors
from gpuyard.plan.model import AnyWorkload, Job, Plan
from gpuyard.plan.order import parents_first, parents_of
from gpuyard.spec.limits import SchedulerKeys
from gpuyard.spec.text_file import shown


def check(plan: Plan) -> Iterator[Finding]:
    yield from placeholders.check(plan)
    yield from data.check(plan)
    for workload in plan.workloads:
        yield from keys.check(workload)
        yield from _unexpanded_values(workload)
        yield from as_errors(workload, *_any_workload(workload), *_without_an_image(workload))
        yield from environments.check(workload)
        yield from unsent_code.check(plan, workload)
        yield from _misread(workload)
    jobs = {job.full_name: job for job in plan.jobs}
    planned = {job.name for job in plan.jobs}
    for job in plan.jobs:
        yield from as_errors(job, *_job(job), *_parents(job, plan, jobs, planned))
    try:
        parents_first(plan.jobs)
    except CycleError as error:
        cause = f"These jobs wait for each other: {' -> '.join(jobs[name].name for name in error.args[1])}."
        yield jobs[error.args[1][0]].origin.at("after").error("invalid-value", cause, "Remove one `after`.")


def _unexpanded_values(workload: AnyWorkload) -> Iterator[Finding]:
    for name, value in (workload.cluster.spec.env | workload.spec.env).items():
        owner = workload if name in workload.spec.env else workload.cluster
        origin = owner.origin.at("env", name)
        if name in workload.spec.secrets and name in workload.env:
            cause = f"{workload.subject} has {name} both in `env` and in `secrets`."
            yield origin.error("invalid-value", cause, "Keep one of the two.")
        elif (meant := shell.with_braces(value)) != value:
            cause = f"`env.{name}` is passed on as it is written: only ${{NAME}} expands."
            yield origin.warning("unexpanded-value", cause, f"If it should expand, write {meant}")


def _misread(workload: AnyWorkload) -> Iterator[Finding]:
    for key in ("setup", "run", "teardown"):
        text = getattr(workload.spec, key, None) or ""
        if "\\ " in text and re.search(r"\s\\ ", placeholders.without_quotes(text)):
            cause = f"{workload.subject}: `{key}` has a `\\` before a space, which makes the space part of an argument."
            fix = f"Write `{key}: |` and the lines below it, with nothing after a `\\`. Otherwise YAML joins them."
            yield workload.origin.at(key).warning("folded-line", cause, fix)
    if (model := workload.request.gpu_model) and model.lower() in ("gpu", "gpus"):
        cause = f"{workload.subject}: `{model}` is taken for the name of a GPU model."
        yield workload.origin.at("gpus").warning("invalid-value", cause, f"Write `gpus: {workload.request.gpus}`.")


def _any_workload(workload: AnyWorkload) -> Iterator[Fault]:
    spec = workload.spec
    if spec.code and not os.path.isdir(folder := local_path(workload.root, spec.code)):  # noqa: PTH112 - never raises
        fix = "Name a folder. Its path starts from the project's folder, where Pulumi.yaml is."
        yield "code", "missing-file", f"there is no folder {shown(folder)}.", fix
    for path in getattr(spec, "pythonpath", ()):
        if not spec.code and not path.startswith(shell.FULL_PATH_STARTS):
            yield "pythonpath", "invalid-value", f"`{path}` is relative, and there is no `code`.", "Give its full path."
    if workload.request.kind == "notebook" and TOKEN_VARIABLE in workload.env:
        fix = "Remove it. To choose the token yourself, list it under `secrets`."
        yield "env", "invalid-value", "the token can't be plain text.", fix


def _without_an_image(workload: AnyWorkload) -> Iterator[Fault]:
    spec = workload.spec
    if workload.image is None and spec.mounts:
        fix = "Remove them, and use the folders where they are. Or add an `image`."
        yield "mounts", "unsupported", "it has no container to mount them in.", fix
    if workload.image is None and spec.args is not None and not getattr(spec, "script", None):
        yield "args", "unsupported", "it has no image whose entry point would take them.", "Use `run`."


def _job(job: Job) -> Iterator[Fault]:
    spec = job.spec
    if spec.launch == "per-gpu" and not job.request.gpus:
        yield "launch", "invalid-value", "it starts one task for each GPU, and has none.", "Add `gpus:`."
    has_scheduler = isinstance(job.cluster.spec, SchedulerKeys)
    if spec.launch == "plain" and not has_scheduler and (spec.nodes > 1 or spec.run is None):
        cause = "without a scheduler, `launch: plain` needs `run` and one node."
        yield "launch", "unsupported", cause, "Remove `launch`."
    for name, values in spec.sweep.items():
        if (len(set(values)) < len(values) and not spec.lists_points) or name in spec.env or name in spec.secrets:
            cause = f"{name} has a value twice, or is also in `env` or `secrets`."
            yield "sweep", "invalid-value", cause, "Give each value once. To repeat points, add `array`."
    if spec.lists_points and len(set(listed := list(zip(*spec.sweep.values(), strict=True)))) < len(listed):
        yield "sweep", "invalid-value", "it has a point twice.", "Give each once. To repeat points, add `array`."
    if spec.even_if_failed and not spec.after:
        yield "even_if_failed", "invalid-value", "it comes after no job.", "Add `after:`, or remove this key."
    if spec.max_parallel and not (spec.array or spec.sweep):
        yield "max_parallel", "invalid-value", "it has no points.", "Add `sweep` or `array`, or remove this key."


def _parents(job: Job, plan: Plan, jobs: dict[str, Job], planned: set[str]) -> Iterator[Fault]:
    for name, full_name in zip(job.spec.after, parents_of(job), strict=True):
        if name not in plan.stack.jobs.written:
            yield "after", "unknown-job", f"there is no job `{name}`.", suggest(name, plan.stack.jobs.written)
        elif full_name not in jobs and name in planned:
            yield "after", "unsupported", f"`{name}` is on another cluster.", "Put both on one cluster."
