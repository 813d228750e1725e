"""A stack's workloads together, against a cluster's quota, its limits for a user, and a budget."""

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
from gpuyard.rules.violation import Violation, as_written, in_words, weighed
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.workloads import JobSpec

Claims = int
"""A set of claims, one bit for each: a chain of 2,000 jobs has two million pairs."""


@dataclass(frozen=True, eq=False)
class Claim:
    """What a workload or a resource holds while it runs."""

    name: str
    request: Request
    starts_with_up: bool
    after: Sequence[str] = ()
    is_sweep: bool = False


@dataclass(frozen=True)
class Total:
    rule: str
    fact: str
    limit: float
    key: str
    share: Callable[[Claim], float]
    words: Callable[[float], str]
    fitting: Callable[[Claim, float], str | None]
    """The value of `key` with which a claim takes no more than this."""


def check(cluster: Cluster, workloads: Sequence[AnyWorkload]) -> Iterator[tuple[AnyWorkload, Violation]]:
    def claim_of(workload: AnyWorkload) -> Claim:
        spec = workload.spec
        if not isinstance(spec, JobSpec):
            return Claim(workload.name, workload.request, starts_with_up=True)
        return Claim(workload.name, workload.request, spec.submit == "on-change", spec.after, bool(spec.sweep))

    claims = {claim_of(workload): workload for workload in workloads}
    return ((claims[claim], found) for claim, found in check_claims(cluster, list(claims)))


def check_claims(cluster: Cluster, claims: Sequence[Claim]) -> Iterator[tuple[Claim, Violation]]:
    """Blames each claim that doesn't fit beside those before it. Of jobs that only have to take turns, the first."""
    ordered = sorted(claims, key=lambda claim: (not claim.starts_with_up, claim.name))
    in_turn = cache(lambda: _in_turn(ordered))
    for total in _totals(cluster, claims):
        # A job has given its nodes back before one that comes after it starts.
        is_held = total.rule in ("quota", "gpus-per-user")
        by_share: dict[float, Claims] = {}
        holders, taken, warned = 0, 0.0, False
        for index, claim in enumerate(ordered):
            if not (share := total.share(claim)):
                continue
            beside, left = holders, total.limit - taken
            if share > left and is_held and (beside := holders & ~in_turn()[index]) != holders:
                left = total.limit - sum(each * (held & beside).bit_count() for each, held in by_share.items())
            if share <= left + 1e-9:
                by_share[share] = by_share.get(share, 0) | 1 << index
                holders, taken = holders | 1 << index, taken + share
            elif claim.starts_with_up or share > total.limit or not warned:
                warned = not claim.starts_with_up
                found = _over(total, claim, list(islice(_members(beside, ordered), 5)), left)
                yield claim, weighed(found, cluster)


def _members(claims: Claims, ordered: Sequence[Claim]) -> Iterator[Claim]:
    while claims:
        yield ordered[(claims & -claims).bit_length() - 1]
        claims &= claims - 1


def _in_turn(claims: Sequence[Claim]) -> list[Claims]:
    """For each, those that `after` puts before or behind it."""
    named: dict[str, list[int]] = {}
    for index, claim in enumerate(claims):
        named.setdefault(claim.name, []).append(index)
    parents = {n: [p for name in claim.after for p in named.get(name, ())] for n, claim in enumerate(claims)}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError:
        # That is an error of its own, and none of them would start.
        return [~0 if claim.after else 0 for claim in claims]
    before, behind = [0] * len(claims), [0] * len(claims)
    for child in order:
        for parent in parents[child]:
            before[child] |= before[parent] | 1 << parent
    for child in reversed(order):
        for parent in parents[child]:
            behind[parent] |= behind[child] | 1 << child
    return list(map(or_, before, behind))


def _over(total: Total, claim: Claim, beside: Sequence[Claim], left: float) -> Violation:
    names = ", ".join(f"`{other.name}`" for other in beside[:4]) + ", ..." * bool(beside[4:])
    taken = f", and {names} take{'s' * (len(beside) == 1)} {total.words(total.limit - left)}" if beside else ""
    message = f"takes {total.words(total.share(claim))}, but `{total.fact}` is {total.words(total.limit)}{taken}."
    if beside and not claim.starts_with_up and total.rule != "budget":
        message += f" So not all of the jobs can {'be submitted' if total.rule == 'jobs-per-user' else 'run'} at once."
    value = total.fitting(claim, max(left, 0))
    fix = f"Set `{total.key}: {value}`" if value else "Remove it"
    fix += ", or ask for less elsewhere." if beside else "."
    return Violation(total.rule, total.key, message, fix, total.fact, only_warns=not claim.starts_with_up)


def _held(rule: str, fact: str, limit: float, key: Amount, counts: Callable[[Claim], bool]) -> Total:
    def share(claim: Claim) -> float:
        asked = getattr(claim.request, "memory_mib" if key == "memory" else key) or 0
        return asked * claim.request.nodes if counts(claim) else 0

    def fitting(claim: Claim, left: float) -> str | None:
        each = left // claim.request.nodes
        return as_written(key, each) if each else None

    return Total(rule, fact, limit, key, share, lambda amount: in_words(key, amount), fitting)


def _totals(cluster: Cluster, claims: Sequence[Claim]) -> Iterator[Total]:
    keys: tuple[Amount, ...] = ("gpus", "cpus", "memory")
    for key in keys:
        if (limit := getattr(cluster.quota, key, None)) is not None:
            yield _held("quota", f"quota.{key}", limit, key, lambda _: True)
    apart = [name for name, queue in cluster.queues.items() if queue.gpus_per_user is not None]
    if cluster.gpus_per_user is not None:
        limit = cluster.gpus_per_user
        yield _held("gpus-per-user", "gpus_per_user", limit, "gpus", lambda claim: claim.request.queue not in apart)
    for name in sorted({claim.request.queue or "" for claim in claims} & cluster.queues.keys()):
        yield from _of_a_queue(cluster, name)
    prices = (price(claim.request, cluster) for claim in claims)
    if cluster.budget is not None and (unit := next((cost.unit for cost in prices if cost), None)):
        yield _budget(cluster, cluster.budget, unit)


def _of_a_queue(cluster: Cluster, name: str) -> Iterator[Total]:
    queue = cluster.queues[name]

    def is_in(claim: Claim) -> bool:
        return claim.request.queue == name

    def points(claim: Claim) -> float:
        return claim.request.points * is_in(claim)

    def fitting(claim: Claim, left: float) -> str | None:
        return str(int(left)) if left and not claim.is_sweep else None

    if queue.gpus_per_user is not None:
        yield _held("gpus-per-user", f"queues.{name}.gpus_per_user", queue.gpus_per_user, "gpus", is_in)
    if queue.max_jobs:
        fact = f"queues.{name}.max_jobs"
        yield Total("jobs-per-user", fact, queue.max_jobs, "array", points, lambda n: counted(n, "place"), fitting)


def _budget(cluster: Cluster, budget: float, unit: str) -> Total:
    def share(claim: Claim) -> float:
        return cost.amount if (cost := price(claim.request, cluster)) else 0

    def fitting(claim: Claim, left: float) -> str | None:
        minutes = int((claim.request.time_s or 0) * left / share(claim) / 60)
        return as_written("time", minutes * 60) if minutes else None

    return Total("budget", "budget", budget, "time", share, lambda amount: str(Cost(amount, unit)), fitting)
