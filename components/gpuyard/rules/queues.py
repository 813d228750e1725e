"""A request against its queue: time, nodes, and the size of a node."""

from collections.abc import Iterator

from gpuyard.findings import suggest
from gpuyard.plan.model import Request
from gpuyard.plan.requests import excesses, fits, lacks_model
from gpuyard.rules.violation import Violation, as_written, in_words
from gpuyard.spec.limits import Limits

_RULE = {"time": "queue-time", "nodes": "queue-nodes"}


def check(request: Request, limits: Limits) -> Iterator[Violation]:
    if limits.needs_account and not request.account:
        fix = "Add `account:` with your project's id, to the cluster or the job."
        yield Violation("missing-account", "account", "names no account, and the site requires one.", fix)
    if limits.default_memory and request.memory_mib is None:
        message = f"asks for no memory, so the site gives it {as_written('memory', limits.default_memory)}."
        yield Violation("missing-memory", "memory", message, "Add `memory:`, such as 16GB.")
    if request.queue is None or not limits.queues:
        return
    if request.queue not in limits.queues:
        message = f"names the queue `{request.queue}`, which the site doesn't have."
        yield Violation("unknown-queue", "queue", message, suggest(request.queue, limits.queues))
        return
    queue = limits.queues[request.queue]
    other = next((name for name, q in limits.queues.items() if q.automatic and fits(request, q)), None)
    or_move = f", or `queue: {other}`" if other else ""
    for excess in excesses(request, queue):
        key = excess.key
        has = f"`{request.queue}` allows at most" if key in _RULE else f"a node of `{request.queue}` has"
        message = f"asks for {in_words(key, excess.asked)}, but {has} {in_words(key, excess.limit)}."
        per_node = " It counts for each node; `nodes` multiplies it." if key not in _RULE and excess.limit else ""
        fix = f"Set `{key}: {as_written(key, excess.limit)}`{or_move}.{per_node}"
        yield Violation(_RULE.get(key, "node-size"), key, message, fix)
    if lacks_model(request, queue):
        message = f"asks for {request.gpu_model} GPUs, but `{request.queue}` has {queue.node.gpu_model}."
        yield Violation("gpu-model", "gpus", message, f"Set `gpus: {request.gpus}`{or_move}.")
