"""What a site requires, forbids or lacks."""

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatch

from gpuyard.plan.directives import in_force
from gpuyard.plan.model import Request
from gpuyard.rules.violation import Violation
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import Feature

# The key to point at, and what the workload does.
_FEATURES: dict[Feature, tuple[str, str]] = {
    "arrays": ("array", "is an array or a sweep"),
    "notebooks": ("cluster", "is a notebook"),
    "ports": ("ports", "has ports to open"),
    "venvs": ("venv", "has a `venv`"),
    "own_images": ("image", "has an image that gpuyard would put there"),
    "gpu_servers": ("gpus", "is a Deployment with a GPU"),
    "sleeping_jobs": ("run", "ends in a sleep"),
}


def check(request: Request, cluster: Cluster) -> Iterator[Violation]:
    yield from _required(request, cluster)
    yield from _refused(request, cluster)
    for feature, lack in cluster.lacks.items():
        if feature in request.uses:
            key, what = _FEATURES[feature]
            yield Violation("site-lacks", key, f"{what}. {lack.reason}", lack.fix, f"lacks.{feature}")
    for path in sorted(set(map(posixpath.normpath, request.mounts)) & set(cluster.unmountable)):
        message = f"mounts {path}, which fails at this site."
        yield Violation("site-lacks", "mounts", message, "Mount your project's folder below it.", "unmountable")


def _required(request: Request, cluster: Cluster) -> Iterator[Violation]:
    """A queue's directives choose its hardware and its limits, so changing one would get round every other rule."""
    present = in_force(request, cluster)
    of_the_queue = cluster.queue_or_cluster(request.queue).directives
    pinned = {name for queue in cluster.queues.values() for name in queue.directives}
    for written, value in request.directives.items():
        for name in (name for name in sorted(pinned) if cluster.directive_means(written, name)):
            selects = name in of_the_queue or any(q.directives.get(name) == value for q in cluster.queues.values())
            if selects and of_the_queue.get(name) != value:
                owners = [key for key, queue in cluster.queues.items() if queue.directives.get(name) == value]
                fix = "Remove it" + (f", and set `queue: {owners[0]}`." if owners else ".")
                message = f"sets `{name}` through `directives`, but at this site that goes with the queue."
                yield Violation("required-directive", f"directives.{written}", message, fix, "queues.directives")
    for name in cluster.scheduler_keys.requires:
        if name not in of_the_queue and not any(cluster.directive_means(written, name) for written in present):
            message = f"has no `{name}`, and the site refuses a job without it."
            yield Violation("required-directive", "directives", message, f"Add `{name}` to `directives`.", "requires")


def _refused(request: Request, cluster: Cluster) -> Iterator[Violation]:
    for name, value in in_force(request, cluster).items():
        for trap in cluster.scheduler_keys.refuses:
            matches = any(
                fnmatch(choice.strip(" '\"").lower(), trap.values.lower()) for choice in str(value).split(",")
            )
            if matches and cluster.directive_means(name, trap.directive):
                message = f"has {trap.directive}={value}. {trap.reason}"
                only_warns = trap.severity == "warning"
                yield Violation("site-trap", f"directives.{name}", message, trap.fix, "refuses", only_warns)
