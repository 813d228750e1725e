"""What no batch scheduler or container runtime could do as written."""

from collections.abc import Iterator

from gpuyard import kinds
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import Finding, suggest
from gpuyard.interfaces.runtime import runtime_for, runtime_of
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.faults import Fault, as_errors
from gpuyard.plan.model import Job, Plan
from gpuyard.spec.cluster import model_of
from gpuyard.spec.stack import Entry
from gpuyard.spec.units import format_duration

_SEPARATORS = set(",:\\")
_SPLIT = "Split it, or do several points in each. If the site takes more, say so in the cluster's"


def check(plan: Plan) -> Iterator[Finding]:
    clusters = plan.clusters_of(BatchCluster)
    for cluster in clusters:
        yield from _cluster(cluster)
    for job in plan.jobs_on(BatchCluster):
        yield from _paths(job)
        yield from as_errors(job, *_faults(job))
        yield from job.script.request.findings if job.script else ()
    for kind in dict.fromkeys(cluster.spec.kind for cluster in clusters):
        yield from scheduler_of(kind).check(plan)


def _cluster(cluster: Entry[BatchCluster]) -> Iterator[Finding]:
    subject, runtime = f"cluster `{cluster.name}`", cluster.spec.runtime
    if runtime and (only := kinds.RUNTIMES[runtime].only_under) and cluster.spec.kind not in only:
        titles = " or ".join(model_of(kind).capabilities.title for kind in only)
        fix = f"Use {' or '.join(name for name, entry in kinds.RUNTIMES.items() if not entry.only_under)}."
        cause = f"{subject}: gpuyard starts {runtime} only under {titles}."
        yield cluster.origin.at("runtime").error("unsupported", cause, fix)
    yield from runtime_of(cluster.spec).check_cluster(cluster)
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
    spec, request, scheduler = job.spec, job.request, scheduler_of(job.cluster.spec.kind)
    yield from runtime_for(job).check_workload(job)
    if spec.script and not job.script:
        yield "script", "unsupported", "gpuyard can't read this scheduler's scripts.", "Use `run`."
    if request.cpus and request.cpus % 1:
        yield "cpus", "invalid-value", "a scheduler hands out whole CPUs.", f"Set `cpus: {int(request.cpus) + 1}`."
    if not spec.script and spec.points > (most := job.on(BatchCluster).max_array or scheduler.most_points):
        cause = f"it has {spec.points:,} points, and the scheduler takes at most {most:,} in an array."
        yield "sweep" if spec.sweep else "array", "array-size", cause, f"{_SPLIT} `max_array`."
    takes = [*scheduler.mpi_flavours, *job.on(BatchCluster).mpi]
    if isinstance(spec.mpi, str) and spec.mpi.partition("_v")[0] not in takes:
        fix = suggest(spec.mpi, takes, "Or write `mpi: true`, or add it to the cluster's `mpi`.")
        yield "mpi", "invalid-value", f"the cluster has no flavour of MPI called `{spec.mpi}`.", fix
    if spec.requeue and (request.time_s is None or spec.requeue.warn_before >= request.time_s):
        cause = f"the warning comes {format_duration(spec.requeue.warn_before)} before the time limit."
        yield "requeue", "invalid-value", cause, "Give a `time` that is longer, or a shorter `warn_before`."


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
