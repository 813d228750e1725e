"""A stack's workloads together, against a cluster's quota, its limits for a user, and a budget."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.requests import Amount
from gpuyard.rules.cost import Cost, cost_of
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.workloads import Job


@dataclass(frozen=True)
class Total:
    rule: str
    fact: str
    limit: float
    key: str
    share: Callable[[AnyWorkload], float]
    words: Callable[[float], str]
    fitting: Callable[[AnyWorkload, float], str | None]
    """The value of `key` with which a workload takes no more than this."""


def starts_with_up(workload: AnyWorkload) -> bool:
    return not isinstance(workload.spec, Job) or workload.spec.submit == "on-change"


def check(cluster: Cluster, workloads: Sequence[AnyWorkload]) -> Iterator[tuple[AnyWorkload, Violation]]:
    """Blames each workload that doesn't fit beside those before it."""
    ordered = sorted(workloads, key=lambda workload: (not starts_with_up(workload), workload.name))
    for total in _totals(cluster, workloads):
        holders: list[AnyWorkload] = []
        for workload in (workload for workload in ordered if total.share(workload)):
            # A job has given everything back, but its money, before one that comes after it starts.
            beside = [held for held in holders if total.rule == "budget" or not _in_turn(workload, held, workloads)]
            if total.share(workload) <= (left := total.limit - sum(map(total.share, beside))) + 1e-9:
                holders.append(workload)
            else:
                yield workload, _over(total, workload, beside, left)


def _in_turn(one: AnyWorkload, other: AnyWorkload, workloads: Sequence[AnyWorkload]) -> bool:
    parents = {workload.name: getattr(workload.spec, "after", ()) for workload in workloads}

    def earlier(name: str) -> list[str]:
        found = list(parents[name])
        for parent in found:
            found += [above for above in parents.get(parent, ()) if above not in found]
        return found

    return other.name in earlier(one.name) or one.name in earlier(other.name)


def _over(total: Total, workload: AnyWorkload, beside: Sequence[AnyWorkload], left: float) -> Violation:
    names = ", ".join(f"`{other.name}`" for other in beside[:4]) + ", ..." * bool(beside[4:])
    taken = f", and {names} take{'s' * (len(beside) == 1)} {total.words(total.limit - left)}" if beside else ""
    message = f"takes {total.words(total.share(workload))}, but `{total.fact}` is {total.words(total.limit)}{taken}."
    if not starts_with_up(workload):
        message += " They can't all be submitted at once." if beside and total.rule != "budget" else ""
    value = total.fitting(workload, max(left, 0))
    fix = f"Set `{total.key}: {value}`" if value else "Remove it"
    fix += ", or ask for less elsewhere." if beside else "."
    return Violation(total.rule, total.key, message, fix, total.fact, only_warns=not starts_with_up(workload))


def _held(rule: str, fact: str, limit: float, key: Amount, counts: Callable[[AnyWorkload], bool]) -> Total:
    def share(workload: AnyWorkload) -> float:
        asked = getattr(workload.request, "memory_mib" if key == "memory" else key) or 0
        return asked * workload.request.nodes if counts(workload) else 0

    def fitting(workload: AnyWorkload, left: float) -> str | None:
        each = left // workload.request.nodes
        return as_written(key, each) if each else None

    return Total(rule, fact, limit, key, share, lambda amount: in_words(key, amount), fitting)


def _totals(cluster: Cluster, workloads: Sequence[AnyWorkload]) -> Iterator[Total]:
    keys: tuple[Amount, ...] = ("gpus", "cpus", "memory")
    for key in keys:
        if (limit := getattr(cluster.quota, key, None)) is not None:
            yield _held("quota", f"quota.{key}", limit, key, lambda _: True)
    apart = [name for name, queue in cluster.queues.items() if queue.gpus_per_user is not None]
    if cluster.gpus_per_user is not None:
        yield _held(
            "gpus-per-user", "gpus_per_user", cluster.gpus_per_user, "gpus", lambda w: w.request.queue not in apart
        )
    for name in sorted({workload.request.queue or "" for workload in workloads} & cluster.queues.keys()):
        yield from _of_a_queue(cluster, name)
    if cluster.budget is not None and (unit := next((c.unit for w in workloads if (c := cost_of(w))), None)):
        yield Total("budget", "budget", cluster.budget, "time", _amount, lambda x: str(Cost(x, unit)), _affordable)


def _of_a_queue(cluster: Cluster, name: str) -> Iterator[Total]:
    queue = cluster.queues[name]

    def is_in(workload: AnyWorkload) -> bool:
        return workload.request.queue == name

    def points(workload: AnyWorkload) -> float:
        return workload.request.points * is_in(workload)

    def fitting(workload: AnyWorkload, left: float) -> str | None:
        return str(int(left)) if left and not getattr(workload.spec, "sweep", None) else None

    if queue.gpus_per_user is not None:
        yield _held("gpus-per-user", f"queues.{name}.gpus_per_user", queue.gpus_per_user, "gpus", is_in)
    if queue.max_jobs:
        fact = f"queues.{name}.max_jobs"
        yield Total(
            "jobs-per-user", fact, queue.max_jobs, "array", points, lambda n: f"{n:g} place{'s' * (n != 1)}", fitting
        )


def _amount(workload: AnyWorkload) -> float:
    return cost.amount if (cost := cost_of(workload)) else 0


def _affordable(workload: AnyWorkload, left: float) -> str | None:
    minutes = int((workload.request.time_s or 0) * left / _amount(workload) / 60)
    return as_written("time", minutes * 60) if minutes else None
