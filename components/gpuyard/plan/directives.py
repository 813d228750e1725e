"""The scheduler options that a job has beyond its keys."""

from collections.abc import Iterator

from gpuyard.findings import Origin
from gpuyard.plan.model import Job, Plan
from gpuyard.spec.cluster import Kind
from gpuyard.spec.limits import Directives


def passed_through(job: Job) -> Directives:
    """The cluster's, the queue's and the job's `directives`; the later wins, and `false` removes one."""
    cluster = job.cluster.spec
    queue = cluster.queues.get(job.request.queue or "")
    layers = (cluster.directives, queue.directives if queue else {}, job.spec.directives)
    merged = {name.lstrip("-"): value for layer in layers for name, value in layer.items()}
    return {name: value for name, value in sorted(merged.items()) if value is not False}


def written(plan: Plan, kind: Kind) -> Iterator[tuple[str, str, Origin]]:
    """Every directive for clusters of this kind, wherever it stands: its name, its value and its place."""
    owners = [(job.spec.directives, job.origin) for job in plan.jobs if job.cluster.spec.kind == kind]
    for cluster in plan.stack.clusters.values():
        if cluster.spec.kind == kind:
            owners.append((cluster.spec.directives, cluster.origin))
            owners += [(q.directives, cluster.origin.at("queues", name)) for name, q in cluster.spec.queues.items()]
    for directives, origin in owners:
        for name, value in directives.items():
            yield name.lstrip("-"), str(value), origin.at("directives", name)
