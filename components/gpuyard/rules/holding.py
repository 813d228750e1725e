"""The most that a stack may hold at once, for a back end that makes runs wait their turn."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gpuyard.plan.requests import Amount
from gpuyard.spec.cluster import Cluster


@dataclass(frozen=True)
class Ceiling:
    fact: str
    key: Amount
    most: float
    only_queue: str | None = None
    exempt_queues: tuple[str, ...] = ()


def ceilings_of(cluster: Cluster, waived: Collection[str] = ()) -> list[Ceiling]:
    """`waived` are the rules that a workload waives, which the project's profile doesn't heed."""
    own = [found for each in (cluster, *cluster.pooled) for found in _ceilings(each, {*waived, *cluster.waive})]
    return list(dict.fromkeys([*(_ceilings(cluster.profile, ()) if cluster.profile else ()), *own]))


def _ceilings(cluster: Cluster, waived: Collection[str]) -> Iterator[Ceiling]:
    keys: tuple[Amount, ...] = ("gpus", "cpus", "memory")
    of_queues = {name: queue.gpus_per_user for name, queue in cluster.queues.items() if queue.gpus_per_user is not None}
    found = [
        Ceiling(f"quota.{key}", key, most) for key in keys if (most := getattr(cluster.quota, key, None)) is not None
    ]
    found += [Ceiling(f"queues.{name}.gpus_per_user", "gpus", most, name) for name, most in of_queues.items()]
    if cluster.gpus_per_user is not None:
        found.append(Ceiling("gpus_per_user", "gpus", cluster.gpus_per_user, None, tuple(of_queues)))
    for each in found:
        rule = "quota" if each.fact.startswith("quota") else "gpus-per-user"
        if rule not in (*waived, *cluster.waive) and cluster.is_confirmed(each.fact):
            yield each
