"""Filling in a request: CPUs and memory from the site's ratio, and a queue that it fits."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from gpuyard.plan.gpu_models import gpus_in, insufficient_gpus, may_have, most_memory
from gpuyard.plan.model import Job, Request
from gpuyard.spec.limits import Limits, Queue, SchedulerKeys
from gpuyard.spec.units import whole_if_possible

Amount = Literal["time", "nodes", "gpus", "cpus", "memory", "gpu_memory"]
_Bound = tuple[Amount, float | None, float | None, str]
"""The fields of an `Excess`, where the amount or the limit may be unknown."""


@dataclass(frozen=True)
class Excess:
    """An amount that is above a maximum or below a minimum."""

    key: Amount
    requested: float
    limit: float
    fact: str = ""
    """The queue's or the ratio's key that sets the limit."""


def excesses(request: Request, queue: Queue) -> list[Excess]:
    sized = "by_size" if queue.by_size else ""
    ceilings: list[_Bound] = [
        ("time", request.time_s, queue.time_limit(request.nodes), sized or "max_time"),
        ("nodes", request.nodes, queue.most_nodes, "max_nodes" if queue.max_nodes else sized),
        ("gpus", request.gpus, queue.node.gpus, "node.gpus"),
        ("gpus", request.gpus * request.nodes, queue.max_gpus, "max_gpus"),
        ("cpus", request.cpus, queue.node.cpus, "node.cpus"),
        ("memory", request.memory_mib, queue.node.memory, "node.memory"),
        ("gpu_memory", request.gpu_memory_mib, queue.node.gpu_memory, "node.gpu_memory"),
    ]
    if request.gpu_memory_mib and not queue.node.gpu_memory:
        ceilings.append(("gpu_memory", request.gpu_memory_mib, most_memory(gpus_in(queue.node)), "node.gpu_model"))
    floors: list[_Bound] = [
        ("time", request.time_s, queue.min_time, "min_time"),
        ("nodes", request.nodes, queue.min_nodes, "min_nodes"),
    ]
    over = [Excess(key, n, most, fact) for key, n, most, fact in ceilings if n and most is not None and n > most]
    under = [Excess(key, n, least, fact) for key, n, least, fact in floors if n and least and n < least]
    return over + under


def lacks_model(request: Request, queue: Queue) -> bool:
    return bool(request.gpu_model and not may_have(queue.node, request.gpu_model))


def fits(request: Request, queue: Queue) -> bool:
    return not excesses(request, queue) and not lacks_model(request, queue)


def complete(request: Request, limits: Limits) -> Request:
    """Never refuses: a request that fits nowhere gets the nearest queue, for the rules to explain."""
    names = [name for name, queue in limits.queues.items() if queue.automatic] or list(limits.queues)
    if request.queue is not None or not names:
        return _filled(request, limits)
    candidates = [_filled(replace(request, queue=name), limits) for name in names]
    return min(candidates, key=lambda candidate: _distance(candidate, limits))


def _distance(request: Request, limits: Limits) -> tuple[float, ...]:
    queue = limits.queues[str(request.queue)]
    over = excesses(request, queue)
    wrong_hardware = lacks_model(request, queue) or (request.gpus > 0 and queue.node.gpus == 0)
    ratio = limits.ratio_in(request.queue)
    breaks_ratio = any(ratio and ratio.rule_for(e.key) != "charged" for e in ratio_excesses(request, limits))
    idles_gpus = request.gpus == 0 and bool(queue.node.gpus)
    how_far = sum(max(excess.requested, excess.limit) / (min(excess.requested, excess.limit) or 1) for excess in over)
    may_fall_short = bool(insufficient_gpus(queue.node, request.gpu_model, request.gpu_memory_mib))
    return (wrong_hardware, len(over), how_far, breaks_ratio, may_fall_short, idles_gpus)


def ratio_excesses(request: Request, limits: Limits) -> list[Excess]:
    """Where a request departs from the ratio. Under an exact rule, that includes too few CPUs."""
    ratio = limits.ratio_in(request.queue)
    if ratio is None or not request.gpus:
        return []
    found = []
    if ratio.cpus and request.cpus:
        share = whole_if_possible(ratio.cpus * request.gpus)
        # A scheduler gives no less than one CPU.
        if request.cpus > max(share, isinstance(limits, SchedulerKeys)) or (
            ratio.rule == "exact" and request.cpus < share
        ):
            found.append(Excess("cpus", request.cpus, share, "cpus" if request.cpus > share else "rule"))
    if ratio.memory and request.memory_mib and request.memory_mib > ratio.memory * request.gpus:
        found.append(Excess("memory", request.memory_mib, ratio.memory * request.gpus, "memory"))
    return found


def cpus_for_memory(request: Request, limits: Limits) -> int | None:
    """Where memory comes only with CPUs, returns how many are needed, rounded up to a multiple of the GPUs."""
    each = limits.queue_or_cluster(request.queue).memory_per_cpu
    if not (limits.assigns_memory and each and request.memory_mib):
        return None
    return math.ceil(request.memory_mib / each / (request.gpus or 1)) * (request.gpus or 1)


def _filled(request: Request, limits: Limits) -> Request:
    queue, ratio = limits.queue_or_cluster(request.queue), limits.ratio_in(request.queue)
    node, cpus, memory = queue.node, request.cpus, request.memory_mib
    if ratio and request.gpus:
        if cpus is None and ratio.cpus:
            cpus = whole_if_possible(ratio.cpus * request.gpus)
            if ratio.rule != "exact" and node.cpus and cpus > node.cpus:
                cpus = node.cpus // request.gpus * request.gpus or node.cpus
            may_be_a_fraction = not isinstance(limits, SchedulerKeys) and (cpus < 1 or ratio.rule == "exact")
            if (request.kind == "job" or limits.queues) and not may_be_a_fraction:
                cpus = max(1, math.floor(cpus))
        if memory is None and ratio.memory:
            memory = min(ratio.memory * request.gpus, node.memory or ratio.memory * request.gpus)
    if request.cpus is None and (needed := cpus_for_memory(request, limits)):
        cpus = min(max(cpus or 0, needed), node.cpus or math.inf)
    if memory is None and cpus and queue.memory_per_cpu:
        memory = math.ceil(queue.memory_per_cpu * cpus)
        memory = min(memory, node.memory or memory)
    account = request.account
    if account and queue.account_suffix and queue.account_suffix[0] not in account:
        account += queue.account_suffix
    time_s = request.time_s or queue.time_limit(request.nodes)
    return replace(request, cpus=cpus, memory_mib=memory, time_s=time_s, account=account)


def scheduler_queue(job: Job) -> str | None:
    """Returns the name of the queue as the scheduler knows it, if there is one."""
    name = job.cluster.spec.queue_or_cluster(job.request.queue).name or job.request.queue
    return None if name == "none" else name


def tasks_per_node(job: Job) -> int:
    return max(job.request.gpus, 1) if job.spec.launch == "per-gpu" else 1
