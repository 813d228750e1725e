"""Checks a stack's workloads together against a cluster's quota, its limits for a user, and its budget."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from operator import or_

from gpuyard.findings import counted
from gpuyard.plan.model import AnyWorkload, Request
from gpuyard.plan.requests import Amount
from gpuyard.rules.cost import Cost, price
from gpuyard.rules.violation import Violation, as_written, in_words, soften_unconfirmed
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.workloads import JobSpec

DemandSet = int
"""A set of demands as a bit mask, since a chain of 2,000 jobs has two million pairs."""


@dataclass(frozen=True, eq=False)
class Demand:
    """What a workload or a resource holds while it runs."""

    name: str
    request: Request
    starts_with_up: bool
    after: Sequence[str] = ()
    is_sweep: bool = False


@dataclass(frozen=True)
class SharedLimit:
    rule: str
    fact: str
    limit: float
    key: str
    share: Callable[[Demand], float]
    words: Callable[[float], str]
    largest_fit: Callable[[Demand, float], str | None]
    """Gives the value of `key` with which a demand takes no more than the amount that is left."""


def check(cluster: Cluster, workloads: Sequence[AnyWorkload]) -> Iterator[tuple[AnyWorkload, Violation]]:
    def demand_of(workload: AnyWorkload) -> Demand:
        spec = workload.spec
        if not isinstance(spec, JobSpec):
            return Demand(workload.name, workload.whole_request, starts_with_up=True)
        return Demand(workload.name, workload.whole_request, spec.starts_by_itself, spec.after, bool(spec.sweep))

    demands = {demand_of(workload): workload for workload in workloads}
    return ((demands[demand], found) for demand, found in check_demands(cluster, list(demands)))


def check_demands(cluster: Cluster, demands: Sequence[Demand]) -> Iterator[tuple[Demand, Violation]]:
    """Reports each demand that doesn't fit beside those before it.

    Of the jobs that merely have to take turns, only the first is reported.
    """
    ordered = sorted(demands, key=lambda demand: (not demand.starts_with_up, demand.name))
    never_concurrent = cache(lambda: _never_concurrent(ordered))
    for shared in _shared_limits(cluster, demands):
        # A job has given its nodes back before one that comes after it starts.
        is_held = shared.rule in ("quota", "gpus-per-user")
        by_share: dict[float, DemandSet] = {}
        holders, taken, warned = 0, 0.0, False
        for index, demand in enumerate(ordered):
            if not (share := shared.share(demand)):
                continue
            beside, left = holders, shared.limit - taken
            if share > left and is_held and (beside := holders & ~never_concurrent()[index]) != holders:
                left = shared.limit - sum(each * (held & beside).bit_count() for each, held in by_share.items())
            if share <= left + 1e-9:
                by_share[share] = by_share.get(share, 0) | 1 << index
                holders, taken = holders | 1 << index, taken + share
            elif demand.starts_with_up or share > shared.limit or not warned:
                warned = not demand.starts_with_up
                found = _violation(shared, demand, list(islice(_members(beside, ordered), 5)), left)
                yield demand, soften_unconfirmed(found, cluster)


def _members(demands: DemandSet, ordered: Sequence[Demand]) -> Iterator[Demand]:
    while demands:
        yield ordered[(demands & -demands).bit_length() - 1]
        demands &= demands - 1


def _never_concurrent(demands: Sequence[Demand]) -> list[DemandSet]:
    """For each demand, returns those that `after` makes run before or after it."""
    named: dict[str, list[int]] = {}
    for index, demand in enumerate(demands):
        named.setdefault(demand.name, []).append(index)
    parents = {n: [p for name in demand.after for p in named.get(name, ())] for n, demand in enumerate(demands)}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError:
        # That is an error of its own, and none of them would start.
        return [~0 if demand.after else 0 for demand in demands]
    before, behind = [0] * len(demands), [0] * len(demands)
    for child in order:
        for parent in parents[child]:
            before[child] |= before[parent] | 1 << parent
    for child in reversed(order):
        for parent in parents[child]:
            behind[parent] |= behind[child] | 1 << child
    return list(map(or_, before, behind))


def _violation(shared: SharedLimit, demand: Demand, beside: Sequence[Demand], left: float) -> Violation:
    names = ", ".join(f"`{other.name}`" for other in beside[:4]) + ", ..." * bool(beside[4:])
    taken = f", and {names} take{'s' * (len(beside) == 1)} {shared.words(shared.limit - left)}" if beside else ""
    message = f"takes {shared.words(shared.share(demand))}, but `{shared.fact}` is {shared.words(shared.limit)}{taken}."
    if beside and not demand.starts_with_up and shared.rule != "budget":
        message += f" So not all of the jobs can {'be submitted' if shared.rule == 'jobs-per-user' else 'run'} at once."
    value = shared.largest_fit(demand, max(left, 0))
    fix = f"Set `{shared.key}: {value}`" if value else "Remove it"
    fix += ", or ask for less elsewhere." if beside else "."
    return Violation(shared.rule, shared.key, message, fix, shared.fact, only_warns=not demand.starts_with_up)


def _resource_limit(rule: str, fact: str, limit: float, key: Amount, counts: Callable[[Demand], bool]) -> SharedLimit:
    def share(demand: Demand) -> float:
        requested = getattr(demand.request, "memory_mib" if key == "memory" else key) or 0
        return requested * demand.request.nodes if counts(demand) else 0

    def largest_fit(demand: Demand, left: float) -> str | None:
        each = left // demand.request.nodes
        return as_written(key, each) if each else None

    return SharedLimit(rule, fact, limit, key, share, lambda amount: in_words(key, amount), largest_fit)


def _shared_limits(cluster: Cluster, demands: Sequence[Demand]) -> Iterator[SharedLimit]:
    keys: tuple[Amount, ...] = ("gpus", "cpus", "memory")
    for key in keys:
        if (limit := getattr(cluster.quota, key, None)) is not None:
            yield _resource_limit("quota", f"quota.{key}", limit, key, lambda _: True)
    # A queue with a limit of its own does not count towards the cluster's.
    exempt = [name for name, queue in cluster.queues.items() if queue.gpus_per_user is not None]
    if cluster.gpus_per_user is not None:
        yield _resource_limit(
            "gpus-per-user", "gpus_per_user", cluster.gpus_per_user, "gpus", lambda d: d.request.queue not in exempt
        )
    for name in sorted({demand.request.queue or "" for demand in demands} & cluster.queues.keys()):
        yield from _queue_limits(cluster, name)
    prices = (price(demand.request, cluster) for demand in demands)
    if cluster.budget is not None and (unit := next((cost.unit for cost in prices if cost), None)):
        yield _budget(cluster, cluster.budget, unit)


def _queue_limits(cluster: Cluster, name: str) -> Iterator[SharedLimit]:
    queue = cluster.queues[name]

    def is_in(demand: Demand) -> bool:
        return demand.request.queue == name

    def points(demand: Demand) -> float:
        return demand.request.points * is_in(demand)

    def largest_fit(demand: Demand, left: float) -> str | None:
        return str(int(left)) if left and not demand.is_sweep else None

    if queue.gpus_per_user is not None:
        yield _resource_limit("gpus-per-user", f"queues.{name}.gpus_per_user", queue.gpus_per_user, "gpus", is_in)
    if queue.max_jobs:
        fact = f"queues.{name}.max_jobs"
        yield SharedLimit(
            "jobs-per-user", fact, queue.max_jobs, "array", points, lambda n: counted(n, "place"), largest_fit
        )


def _budget(cluster: Cluster, budget: float, unit: str) -> SharedLimit:
    def share(demand: Demand) -> float:
        return cost.amount if (cost := price(demand.request, cluster)) else 0

    def largest_fit(demand: Demand, left: float) -> str | None:
        minutes = int((demand.request.time_s or 0) * left / share(demand) / 60)
        return as_written("time", minutes * 60) if minutes else None

    return SharedLimit("budget", "budget", budget, "time", share, lambda amount: str(Cost(amount, unit)), largest_fit)
