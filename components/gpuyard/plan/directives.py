"""The scheduler options that a job has beyond its keys."""

from collections.abc import Iterator

from gpuyard.findings import Origin
from gpuyard.plan.model import Job, Plan, Request
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Directives


def passed_through(job: Job) -> Directives:
    return in_force(job.request, job.cluster.spec)


def in_force(request: Request, cluster: Cluster) -> Directives:
    """Merges the cluster's, the queue's and the job's `directives`. The later wins, and `false` removes one."""
    layers = (cluster.scheduler_keys.directives, cluster.queue_or_cluster(request.queue).directives, request.directives)
    merged = {name.lstrip("-"): value for layer in layers for name, value in layer.items()}
    return {name: value for name, value in sorted(merged.items()) if value is not False}


def is_exclusive(request: Request, cluster: Cluster) -> bool:
    """Whether a directive allocates whole nodes."""
    return any(
        (cluster.directive_means(name, "exclusive") and len(name) > 4 and value not in ("user", "mcs"))
        or (cluster.directive_means(name, "place") and "excl" in str(value))
        for name, value in in_force(request, cluster).items()
    )


def written(plan: Plan, model: type[Cluster]) -> Iterator[tuple[str, str, Origin]]:
    """The name, value and place of every directive for clusters of this kind, wherever it stands."""
    owners = [(job.spec.directives, job.origin) for job in plan.jobs_on(model)]
    for cluster in plan.clusters_of(model):
        owners.append((cluster.spec.scheduler_keys.directives, cluster.origin))
        owners += [(q.directives, cluster.origin.at("queues", name)) for name, q in cluster.spec.queues.items()]
    for directives, origin in owners:
        for name, value in directives.items():
            yield name.lstrip("-"), str(value), origin.at("directives", name)


def array_range(job: Job) -> str:
    """Slurm and PBS write an array and its cap alike."""
    return f"0-{job.request.points - 1}" + (f"%{job.spec.max_parallel}" if job.spec.max_parallel else "")
