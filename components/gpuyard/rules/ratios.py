"""Checks CPUs and memory against the share that comes with each GPU."""

from collections.abc import Iterator
from dataclasses import replace

from gpuyard.plan.directives import is_exclusive
from gpuyard.plan.model import Request
from gpuyard.plan.requests import Excess, cpus_for_memory, ratio_excesses
from gpuyard.rules import cost
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.cluster import Cluster


def check(request: Request, cluster: Cluster) -> Iterator[Violation]:
    if request.gpus < cluster.min_gpus:
        message = f"asks for {in_words('gpus', request.gpus)}, but the site requires at least {cluster.min_gpus}."
        yield Violation("min-gpus", "gpus", message, f"Set `gpus: {cluster.min_gpus}`.", "min_gpus")
    for excess in ratio_excesses(request, cluster):
        yield from _off_ratio(request, cluster, excess)
    yield from _memory_from_cpus(request, cluster)
    yield from _whole_nodes(request, cluster)


def _ratio_key(request: Request, cluster: Cluster) -> str:
    return f"queues.{request.queue}.per_gpu" if cluster.queue_or_cluster(request.queue).per_gpu else "per_gpu"


def _off_ratio(request: Request, cluster: Cluster, excess: Excess) -> Iterator[Violation]:
    ratio = cluster.ratio_in(request.queue)
    assert ratio
    key, each = excess.key, excess.limit / request.gpus
    asks = f"asks for {in_words(key, excess.requested)} with {in_words('gpus', request.gpus)}"
    fix = f"Set `{key}: {as_written(key, excess.limit)}`, or remove `{key}` to get that."
    if ratio.rule_for(key) != "charged":
        demand = "requires exactly" if ratio.rule == "exact" and key == "cpus" else "allows at most"
        message = f"{asks}, but the site {demand} {in_words(key, each)} for each GPU."
        # The first release allowed one CPU under any ratio.
        was_let_through = key == "cpus" and excess.limit < excess.requested <= 1
        yield Violation(
            f"{key}-per-gpu",
            key,
            message,
            fix,
            f"{_ratio_key(request, cluster)}.{excess.fact}",
            only_warns=was_let_through,
        )
        return
    shares = cost.charged_shares(request, cluster)
    if shares > request.gpus and not cost.holds_whole_nodes(request, cluster):
        if key == "cpus" and cpus_for_memory(request, cluster):
            fix += " Memory comes with CPUs here, so ask for less of that too."
        within = (
            replace(request, cpus=excess.limit) if key == "cpus" else replace(request, memory_mib=int(excess.limit))
        )
        message = f"{asks}. A GPU's share is {in_words(key, each)}, so it is charged as {shares:.3g} GPUs"
        price, lower_price = cost.price(request, cluster), cost.price(within, cluster)
        message += f": {price} instead of {lower_price}." if price != lower_price else "."
        yield Violation("charged-ratio", key, message, fix)


def _memory_from_cpus(request: Request, cluster: Cluster) -> Iterator[Violation]:
    each = cluster.queue_or_cluster(request.queue).memory_per_cpu
    if not each or not cpus_for_memory(request, cluster):
        return
    if (gets := int(each * (request.cpus or 1))) < (request.memory_mib or 0):
        message = (
            f"asks for {in_words('memory', request.memory_mib or 0)}, but the site gives {as_written('memory', each)} "
            f"with each CPU and no more, so it gets {as_written('memory', gets)}."
        )
        fix = f"Set `memory: {as_written('memory', gets)}`, or remove `cpus` to get enough of them."
        yield Violation("memory-per-cpu", "memory", message, fix, f"queues.{request.queue}.memory_per_cpu")


def _whole_nodes(request: Request, cluster: Cluster) -> Iterator[Violation]:
    node, ratio = cluster.queue_or_cluster(request.queue).node, cluster.ratio_in(request.queue)
    if not (node.gpus and 0 < request.gpus < node.gpus and cost.holds_whole_nodes(request, cluster)):
        return
    fix = f"Set `gpus: {node.gpus}`"
    if is_exclusive(request, cluster) and ratio and ratio.cpus and ratio.rule != "charged":
        message = f"takes all of a node's CPUs through `directives`, but the site allows {ratio.cpus} for each GPU."
        fact = f"{_ratio_key(request, cluster)}.cpus"
        yield Violation("cpus-per-gpu", "directives", message, f"{fix}, or remove that directive.", fact)
        return
    price = cost.price(request, cluster)
    message = f"uses {request.gpus} of each node's {node.gpus} GPUs, but holds the nodes whole"
    message += f" and pays for all: {price}." if price else "."
    yield Violation("whole-nodes", "gpus", message, f"{fix}, or choose a queue that shares its nodes.")
