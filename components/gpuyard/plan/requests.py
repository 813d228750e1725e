"""Filling in a request: CPUs and memory from the site's ratio, and a queue that it fits."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

from gpuyard.plan.model import Job, Request
from gpuyard.spec.limits import Limits, Node, Queue
from gpuyard.spec.units import whole_if_possible

Amount = Literal["time", "nodes", "gpus", "cpus", "memory"]


@dataclass(frozen=True)
class Excess:
    key: Amount
    asked: float
    limit: float


def excesses(request: Request, queue: Queue) -> list[Excess]:
    amounts: list[tuple[Amount, float | None, float | None]] = [
        ("time", request.time_s, queue.max_time),
        ("nodes", request.nodes, queue.max_nodes),
        ("gpus", request.gpus, queue.node.gpus),
        ("cpus", request.cpus, queue.node.cpus),
        ("memory", request.memory_mib, queue.node.memory),
    ]
    return [Excess(key, asked, limit) for key, asked, limit in amounts if asked and limit is not None and asked > limit]


def same_model(one: str, other: str) -> bool:
    return re.sub(r"[\W_]", "", one).lower() == re.sub(r"[\W_]", "", other).lower()


def lacks_model(request: Request, queue: Queue) -> bool:
    wanted, present = request.gpu_model, queue.node.gpu_model
    return bool(wanted and present and not same_model(wanted, present))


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
    breaks_ratio = bool(ratio and ratio.rule != "charged" and ratio_excesses(request, limits))
    idles_gpus = request.gpus == 0 and bool(queue.node.gpus)
    how_far = sum(excess.asked / (excess.limit or 1) for excess in over)
    return (wrong_hardware, len(over), how_far, breaks_ratio, idles_gpus)


def ratio_excesses(request: Request, limits: Limits) -> list[Excess]:
    """Where a request departs from the ratio. Under an exact rule, that includes too few CPUs."""
    ratio = limits.ratio_in(request.queue)
    if ratio is None or not request.gpus:
        return []
    found = []
    if ratio.cpus and request.cpus:
        share = whole_if_possible(ratio.cpus * request.gpus)
        if request.cpus > share or (ratio.rule == "exact" and request.cpus < share):
            found.append(Excess("cpus", request.cpus, share))
    if ratio.memory and request.memory_mib and request.memory_mib > ratio.memory * request.gpus:
        found.append(Excess("memory", request.memory_mib, ratio.memory * request.gpus))
    return found


def _filled(request: Request, limits: Limits) -> Request:
    queue = limits.queues.get(request.queue or "")
    node = queue.node if queue else Node()
    ratio = limits.ratio_in(request.queue)
    cpus, memory = request.cpus, request.memory_mib
    if ratio and request.gpus:
        if cpus is None and ratio.cpus:
            cpus = whole_if_possible(ratio.cpus * request.gpus)
            if ratio.rule != "exact" and node.cpus and cpus > node.cpus:
                cpus = node.cpus // request.gpus * request.gpus or node.cpus
            if request.kind == "job" or limits.queues:
                cpus = max(1, math.floor(cpus))
        if memory is None and ratio.memory:
            memory = min(ratio.memory * request.gpus, node.memory or ratio.memory * request.gpus)
    if memory is None and cpus and queue and queue.memory_per_cpu:
        memory = math.ceil(queue.memory_per_cpu * cpus)
        memory = min(memory, node.memory or memory)
    time_s = request.time_s or (queue.max_time if queue else None)
    return replace(request, cpus=cpus, memory_mib=memory, time_s=time_s)


def tasks_per_node(job: Job) -> int:
    return max(job.request.gpus, 1) if job.spec.launch == "per-gpu" else 1
