"""The scheduler options that a job has beyond its keys."""

import re
from collections.abc import Iterator

from gpuyard.findings import Origin
from gpuyard.plan.model import Job, Plan, Request
from gpuyard.spec.cluster import Cluster, Kind
from gpuyard.spec.limits import Directives


def passed_through(job: Job) -> Directives:
    return in_force(job.request, job.cluster.spec)


def in_force(request: Request, cluster: Cluster) -> Directives:
    """The cluster's, the queue's and the job's `directives`; the later wins, and `false` removes one."""
    layers = (cluster.directives, cluster.queue_or_cluster(request.queue).directives, request.directives)
    merged = {name.lstrip("-"): value for layer in layers for name, value in layer.items()}
    return {name: value for name, value in sorted(merged.items()) if value is not False}


def stands_for(written: str, name: str, kind: Kind) -> bool:
    """sbatch takes any abbreviation. A PBS resource has no case, and may say where it goes."""
    written = written.lstrip("-")
    if kind == "pbs":
        return written == name or (len(name) > 1 and re.sub(r"^(l|select)\.", "", written).lower() == name.lower())
    return written == name or (len(written) > 1 and name.startswith(written))


def is_exclusive(request: Request, cluster: Cluster) -> bool:
    """Whether a directive takes its nodes whole."""
    return any(
        (stands_for(name, "exclusive", cluster.kind) and len(name) > 4 and value not in ("user", "mcs"))
        or (stands_for(name, "place", cluster.kind) and "excl" in str(value))
        for name, value in in_force(request, cluster).items()
    )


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
