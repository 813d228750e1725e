"""Checks a request against its queue: the time, the nodes, and the size of a node."""

from collections.abc import Iterator
from fnmatch import fnmatch

from gpuyard.findings import suggest
from gpuyard.plan.model import Request
from gpuyard.plan.requests import Excess, excesses, fits, lacks_model
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.cluster import Cluster

_RULE = {"time": "queue-time", "nodes": "queue-nodes", "gpu_memory": "gpu-memory"}


def check(request: Request, cluster: Cluster) -> Iterator[Violation]:
    yield from _account_and_memory(request, cluster)
    name = request.queue if cluster.queues else None
    if name and name not in cluster.queues:
        message = f"names the queue `{name}`, which the site doesn't have."
        yield Violation("unknown-queue", "queue", message, suggest(name, cluster.queues), "queues")
        return
    queue, where = cluster.queue_or_cluster(name), f"`{name}`" if name else "the cluster"
    below = f"queues.{name}." if name else ""
    others = [other for other, q in cluster.queues.items() if q.automatic and other != name and fits(request, q)]
    or_move = f", or `queue: {others[0]}`" if others else ""
    for excess in excesses(request, queue):
        rule, key, message, fix = _explained(excess, request, where, or_move)
        yield Violation(rule, key, message, fix, below + excess.fact)
    if lacks_model(request, queue):
        size = f" with {as_written('gpu_memory', queue.node.gpu_memory)}" if queue.node.gpu_memory else ""
        message = f"asks for {request.gpu_model} GPUs, but {where} has {queue.node.gpu_model}{size}."
        yield Violation("gpu-model", "gpus", message, f"Set `gpus: {request.gpus}`{or_move}.", f"{below}node.gpu_model")
    if name and queue.node.gpus and not request.gpus and not cluster.min_gpus:
        without = [other for other in others if not cluster.queues[other].node.gpus]
        fix = "Set `gpus: 1`" + (f", or `queue: {without[0]}`." if without else ".")
        message = f"asks for no GPU in {where}, a queue for GPU work."
        yield Violation("gpu-queue", "gpus", message, fix, f"{below}node.gpus", only_warns=not without)


def _account_and_memory(request: Request, cluster: Cluster) -> Iterator[Violation]:
    like = f", like {cluster.account_form}" if cluster.account_form else ""
    fix = f"Add `account:` with your project's id{like}, to the cluster or the job."
    if cluster.scheduler_keys.needs_account and not request.account:
        message = "names no account, and the site requires one."
        yield Violation("missing-account", "account", message, fix, "needs_account")
    elif request.account and not fnmatch(request.account, cluster.account_form or "*"):
        message = f"names the account `{request.account}`, which is not in the site's form."
        yield Violation("missing-account", "account", message, fix.replace("Add", "Write"), "account_form")
    if cluster.default_memory and request.memory_mib is None:
        message = f"asks for no memory, so the site gives it {as_written('memory', cluster.default_memory)}."
        yield Violation("missing-memory", "memory", message, "Add `memory:`, such as 16GB.")


def _explained(excess: Excess, request: Request, where: str, or_move: str) -> tuple[str, str, str, str]:
    """Returns the rule, the key, the message and the fix."""
    key, amount, limit = excess.key, in_words(excess.key, excess.requested), in_words(excess.key, excess.limit)
    fix = f"Set `{key}: {as_written(key, excess.limit)}`{or_move}."
    if excess.fact == "max_gpus":
        nodes = int(excess.limit) // request.gpus
        setting = f"nodes: {nodes}" if nodes else f"gpus: {int(excess.limit) // request.nodes}"
        fix = f"Set `{setting}`{or_move}."
        message = f"asks for {amount} in all, but {where} allows {limit}."
        return "queue-gpus", "nodes" if nodes else "gpus", message, fix
    if excess.fact.startswith("node."):
        per_node = " It counts for each node; `nodes` multiplies it." * bool(excess.limit and key != "gpu_memory")
        message = f"asks for {amount}, but a node of {where} has {limit}."
        return _RULE.get(key, "node-size"), key, message, fix + per_node
    demand = "requires at least" if excess.requested < excess.limit else "allows at most"
    size = f" on {in_words('nodes', request.nodes)}" if (key, excess.fact) == ("time", "by_size") else ""
    return _RULE[key], key, f"asks for {amount}, but {where} {demand} {limit}{size}.", fix
