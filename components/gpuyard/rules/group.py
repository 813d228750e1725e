"""A group's own rules, which its profile has as data."""

import posixpath
from collections.abc import Iterator

from gpuyard import shell
from gpuyard.plan.model import Request
from gpuyard.plan.requests import Amount
from gpuyard.rules.cost import charging_of
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.images import Reference

UNGUARDED = Violation(
    "unguarded-service",
    "public",
    "is public with nothing to guard it, which the profile forbids.",
    "Remove `public`, or on Kubernetes add `token: true`.",
    "forbidden",
)


def check(request: Request, cluster: Cluster) -> Iterator[Violation]:
    yield from _registries(request, cluster)
    yield from _host_mounts(request, cluster)
    yield from _without_gpus(request, cluster)
    for key in (key for key in cluster.required_keys if key in request.lacks):
        yield Violation(
            "required-key",
            key,
            f"has no `{key}`, which the profile requires.",
            f"Add `{key}`, like 4h.",
            "required_keys",
        )
    if "token" in request.lacks and "unguarded_services" in cluster.forbidden:
        yield UNGUARDED
    if cluster.budget is not None and request.kind == "job" and not request.time_s and charging_of(request, cluster):
        message = "has no time limit, so the `budget` can't count what it costs."
        yield Violation("budget", "time", message, "Add `time`, or give the cluster a `default_time`.", only_warns=True)


def _registries(request: Request, cluster: Cluster) -> Iterator[Violation]:
    allowed = tuple(f"{each.rstrip('/')}/" for each in cluster.allowed_registries)
    for image in (request.image, *request.other_images) if allowed else ():
        reference = Reference.parse(image) if image and not image.startswith(shell.FULL_PATH_STARTS) else None
        if reference and not f"{reference.repository}/".startswith(allowed):
            message = f"uses {reference.repository}, which is in none of the allowed registries."
            fix = f"Use an image from {' or '.join(cluster.allowed_registries)}."
            yield Violation("allowed-registry", "image", message, fix, "allowed_registries")


def _host_mounts(request: Request, cluster: Cluster) -> Iterator[Violation]:
    fix = "Mount a claim from the cluster's `volumes`, or declare it as `data`."
    for path in request.mounts:
        if "host_mounts" in cluster.forbidden:
            yield Violation(
                "host-mount", "mounts", f"reaches its node's {path}, which the profile forbids.", fix, "forbidden"
            )
        elif cluster.shares_its_nodes and not posixpath.normpath(path).strip("/"):
            message = "mounts all of its node's files, with those of everyone who works there."
            yield Violation("host-mount", "mounts", message, fix, only_warns=True)


def _without_gpus(request: Request, cluster: Cluster) -> Iterator[Violation]:
    """Without a cap, more than four GPUs' share only warns, and only where no queue is meant for it."""
    amounts: dict[Amount, float | None] = {"cpus": request.cpus, "memory": request.memory_mib}
    for key, amount in amounts.items() if not request.gpus else ():
        cap, share = getattr(cluster.without_gpus, key, None), getattr(cluster.per_gpu, key, None)
        asks = f"asks for {in_words(key, amount or 0)} and no GPU"
        if cap and amount and amount > cap:
            message = f"{asks}, but such a workload may have {in_words(key, cap)}."
            yield Violation(
                "without-gpus", key, message, f"Set `{key}: {as_written(key, cap)}`.", f"without_gpus.{key}"
            )
        elif not cap and share and amount and cluster.shares_its_nodes and not cluster.queues and amount > share * 4:
            message = f"{asks}. That is the share of {amount / share:.0f} GPUs, which it may leave idle."
            yield Violation(
                "without-gpus", key, message, "Ask for less, or give the cluster `without_gpus`.", only_warns=True
            )
