"""What no batch scheduler or container runtime could do as written."""

from collections.abc import Iterator
from graphlib import CycleError

from gpuyard.backends.schedulers import SCHEDULERS
from gpuyard.findings import Finding, InputError, suggest
from gpuyard.plan import build_inputs
from gpuyard.plan.model import Job, Plan
from gpuyard.plan.order import parents_first
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.spec.text_file import shown
from gpuyard.spec.units import format_duration

_SEPARATORS = set(",:\\")
_KUBERNETES_NOTEBOOK_KEYS = {"storage", "port", "public", "shm_size", "start_timeout", "run", "args"}
Fault = tuple[str, str, str, str]
"""A key, a rule, a cause and a fix."""


def check(plan: Plan) -> Iterator[Finding]:
    for cluster in plan.stack.clusters.values():
        if cluster.spec.is_batch:
            yield from _cluster(cluster)
    for server in plan.servers:
        if server.cluster.spec.is_batch:
            fix = "Make it a job with `ports`, and reach it with `gpuyard open`."
            yield server.origin.at("cluster").error("unsupported", f"{server.subject} needs Kubernetes.", fix)
    jobs = {job.name: job for job in plan.jobs if job.cluster.spec.is_batch}
    for job in jobs.values():
        yield from _paths(job)
        try:
            for key, rule, cause, fix in (
                *_request(job),
                *_repeats(job),
                *_local_files(job),
                *_parents(job, plan, jobs),
            ):
                yield job.origin.at(key).error(rule, f"{job.subject}: {cause}", fix)
        except InputError as error:
            yield from error.findings
    try:
        parents_first(jobs.values())
    except CycleError as error:
        cause = f"These jobs wait for each other: {' -> '.join(error.args[1])}."
        yield jobs[error.args[1][0]].origin.at("after").error("invalid-value", cause, "Remove one `after`.")
    for scheduler in SCHEDULERS.values():
        yield from scheduler.check(plan)


def _cluster(cluster: Entry[Cluster]) -> Iterator[Finding]:
    subject = f"cluster `{cluster.name}`"
    if cluster.spec.ssh is None:
        fix = "Add `ssh: user@host`, or `ssh: local` if you are on the login node."
        yield cluster.origin.error("missing-key", f"{subject} has no login node.", fix)
    if set(cluster.spec.dir) & _SEPARATORS:
        cause = f"{subject}: a container can't mount a folder whose path has a comma, colon or backslash."
        yield cluster.origin.at("dir").error("invalid-value", cause, "Choose another folder.")
    if cluster.spec.kerberos and cluster.spec.transport == "fabric":
        cause = f"{subject}: only OpenSSH can log in with Kerberos."
        yield cluster.origin.at("transport").error(
            "unsupported", cause, "Remove `transport`, or add `kerberos: false`."
        )


def _request(job: Job) -> Iterator[Fault]:
    spec, request = job.spec, job.request
    if spec.launch == "per-gpu" and not request.gpus:
        yield "launch", "invalid-value", "it starts one task for each GPU, and has none.", "Add `gpus:`."
    if request.cpus and request.cpus % 1:
        yield "cpus", "invalid-value", "a scheduler hands out whole CPUs.", f"Set `cpus: {int(request.cpus) + 1}`."
    for key in sorted(job.notebook.model_fields_set & _KUBERNETES_NOTEBOOK_KEYS if job.notebook else ()):
        fix = "Remove it. As a job, a notebook gets a free port and keeps its files in `workdir` or `output`."
        yield key, "unsupported", f"`{key}` works only on Kubernetes.", fix
    if job.notebook and "JUPYTER_TOKEN" in job.env:
        yield "env", "invalid-value", "the token can't be plain text.", "Remove it, or list it under `secrets`."


def _repeats(job: Job) -> Iterator[Fault]:
    spec, time_s = job.spec, job.request.time_s
    if spec.points > (most := SCHEDULERS[job.cluster.spec.kind].most_points):
        cause = f"it has {spec.points:,} points, and the scheduler takes at most {most:,} in an array."
        yield "sweep" if spec.sweep else "array", "array-size", cause, "Split it, or do several points in each."
    for name, values in spec.sweep.items():
        if len(set(values)) < len(values) or name in spec.env or name in spec.secrets:
            cause = f"{name} has a value twice, or is also in `env` or `secrets`."
            yield "sweep", "invalid-value", cause, "Give each value once. To repeat points, add `array`."
    if spec.requeue and (time_s is None or spec.requeue.warn_before >= time_s):
        cause = f"the warning comes {format_duration(spec.requeue.warn_before)} before the time limit."
        yield "requeue", "invalid-value", cause, "Give a `time` that is longer, or a shorter `warn_before`."


def _local_files(job: Job) -> Iterator[Fault]:
    spec = job.spec
    if spec.code and not (folder := build_inputs.local_path(job.root, spec.code)).is_dir():
        fix = "Name a folder. Its path starts from the project's folder, where Pulumi.yaml is."
        yield "code", "missing-file", f"there is no folder {shown(folder)}.", fix
    for path in spec.pythonpath:
        if not spec.code and not path.startswith(("/", "~", "$")):
            yield "pythonpath", "invalid-value", f"`{path}` is relative, and there is no `code`.", "Give its full path."
    try:
        build_inputs.requirements_of(spec.venv.requirements if spec.venv else (), job.root)
    except build_inputs.MissingInputError as error:
        yield "venv", "missing-file", error.cause, error.fix


def _parents(job: Job, plan: Plan, jobs: dict[str, Job]) -> Iterator[Fault]:
    for name in job.spec.after:
        if name not in plan.stack.jobs.written:
            yield "after", "unknown-job", f"there is no job `{name}`.", suggest(name, plan.stack.jobs.written)
        elif name in jobs and jobs[name].cluster.name != job.cluster.name:
            yield "after", "unsupported", f"`{name}` is on another cluster.", "Put both on one cluster."


def _paths(job: Job) -> Iterator[Finding]:
    origin = job.origin
    paths = [(origin.at("output"), job.spec.output or "")]
    for index, mount in enumerate(job.mounts):
        paths.append((origin.at("mounts", index), mount.path + mount.target))
        if mount.volume.claim:
            cause = f"{job.subject}: only Kubernetes can mount a claim."
            yield origin.at("mounts", index).error("unsupported", cause, "Give the volume a `path`.")
    for place, path in paths:
        if set(path) & _SEPARATORS:
            cause = f"{job.subject}: a container can't mount a path that has a comma, colon or backslash."
            yield place.error("invalid-value", cause, "Mount a folder above it, or a link to it.")
