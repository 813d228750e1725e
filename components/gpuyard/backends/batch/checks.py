"""What no batch scheduler or container runtime could do as written."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from gpuyard.backends.schedulers import SCHEDULERS
from gpuyard.findings import Finding, InputError
from gpuyard.offline.checks import Fault, as_errors
from gpuyard.plan import build_inputs
from gpuyard.plan.model import Job, Plan
from gpuyard.runtimes.podman_hpc import runtime
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.spec.units import format_duration

_SEPARATORS = set(",:\\")


def check(plan: Plan) -> Iterator[Finding]:
    for cluster in plan.stack.clusters.values():
        if cluster.spec.is_batch:
            yield from _cluster(cluster)
    for server in plan.servers:
        if server.cluster.spec.is_batch:
            fix = "Make it a job with `ports`, and reach it with `gpuyard open`."
            yield server.origin.at("cluster").error("unsupported", f"{server.subject} needs Kubernetes or Podman.", fix)
    for job in plan.jobs:
        if job.cluster.spec.is_batch:
            yield from _paths(job)
            files = job.spec.venv.requirements if job.spec.venv else ()
            try:
                yield from as_errors(
                    job, *_faults(job), *plan.once(("venv", files), partial(_requirements, files, job.root))
                )
            except InputError as error:
                yield from error.findings
    for scheduler in SCHEDULERS.values():
        yield from scheduler.check(plan)


def _cluster(cluster: Entry[Cluster]) -> Iterator[Finding]:
    subject = f"cluster `{cluster.name}`"
    if cluster.spec.has_podman_hpc:
        yield from runtime.cluster_faults(cluster)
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


def _faults(job: Job) -> Iterator[Fault]:
    spec, request = job.spec, job.request
    if job.cluster.spec.has_podman_hpc:
        yield from runtime.job_faults(job)
    if request.cpus and request.cpus % 1:
        yield "cpus", "invalid-value", "a scheduler hands out whole CPUs.", f"Set `cpus: {int(request.cpus) + 1}`."
    if spec.points > (most := SCHEDULERS[job.cluster.spec.kind].most_points):
        cause = f"it has {spec.points:,} points, and the scheduler takes at most {most:,} in an array."
        yield "sweep" if spec.sweep else "array", "array-size", cause, "Split it, or do several points in each."
    if spec.requeue and (request.time_s is None or spec.requeue.warn_before >= request.time_s):
        cause = f"the warning comes {format_duration(spec.requeue.warn_before)} before the time limit."
        yield "requeue", "invalid-value", cause, "Give a `time` that is longer, or a shorter `warn_before`."


def _requirements(files: Sequence[str], root: Path) -> list[Fault]:
    try:
        build_inputs.requirements_of(files, root)
    except build_inputs.MissingInputError as error:
        return [("venv", "missing-file", error.cause, error.fix)]
    return []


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
