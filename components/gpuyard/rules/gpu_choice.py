"""The GPUs that a request can land on, and whether there are any."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpuyard.plan.directives import in_force
from gpuyard.plan.gpu_models import common, gpus_in, gpus_meant_by, insufficient_gpus, most_memory, same_model, word_for
from gpuyard.plan.model import Request
from gpuyard.plan.requests import fits
from gpuyard.rules.violation import Violation, as_written
from gpuyard.sites.gpu_tables import Gpu, Version, gpus_named
from gpuyard.spec.base import BadValueError
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.units import parse_memory

_CAPABILITY = re.compile(r"(compute|sm)_(\d{1,2})(\d)")


@dataclass(frozen=True)
class GpuOptions:
    gpus: Sequence[Gpu]
    fact: str = ""
    """The cluster's key that the list comes from."""


def names_of(gpus: Sequence[Gpu]) -> str:
    *first, last = dict.fromkeys(gpu.name for gpu in gpus)
    return f"{', '.join(first)} or {last}" if first else last


def possible_gpus(request: Request, cluster: Cluster, by_capability: bool = True) -> GpuOptions:
    """The result is never empty: a condition that no GPU meets is ignored here, and reported by its own rule."""
    offered = _offered_gpus(request, cluster)
    gpus, fact = offered.gpus, offered.fact
    if request.gpu_model:
        requested = _requested_gpus(request.gpu_model, cluster)
        gpus, fact = common(gpus, requested) or requested, ""
    if by_capability:
        gpus = _with_capability(gpus, _directive(request, cluster, cluster.gpu_directives[0])[1]) or gpus
    gpus = _with_memory(gpus, _least_memory(request, cluster)[1]) or gpus
    if all(gpu.vendor is None for gpu in gpus) and (key := cluster.key_that_says_amd(request.gpu_model)):
        return GpuOptions([Gpu(gpus[0].name if gpus else "the cluster's GPUs", "amd")], key)
    return GpuOptions(gpus or [Gpu("the cluster's GPUs")], fact)


def _offered_gpus(request: Request, cluster: Cluster) -> GpuOptions:
    node = cluster.queue_or_cluster(request.queue).node
    if node.gpu_model:
        below = f"queues.{request.queue}." if request.queue in cluster.queues else ""
        return GpuOptions(gpus_in(node), f"{below}node.gpu_model")
    if not request.gpu_model and (label := cluster.pinned_gpu_model):
        return GpuOptions(gpus_meant_by(label), "node_selector")
    return GpuOptions([gpu for model in cluster.gpu_models for gpu in gpus_meant_by(model)], "gpu_models")


def _requested_gpus(model: str, cluster: Cluster) -> Sequence[Gpu]:
    """The site's name for the model, such as a node's label, may be more specific than the user's."""
    named, by_word = gpus_named(model), gpus_named(word_for(model, cluster.gpu_types) or "")
    return common(named, by_word) or named or by_word or gpus_meant_by(model)


def _directive(request: Request, cluster: Cluster, name: str | None) -> tuple[str, str]:
    """Returns the directive's key in the stack file and its value, or two empty strings."""
    for written, value in in_force(request, cluster).items() if name else ():
        if cluster.directive_means(written, str(name)):
            return f"directives.{written}", str(value)
    return "", ""


def _least_memory(request: Request, cluster: Cluster) -> tuple[str, int]:
    key, value = _directive(request, cluster, cluster.gpu_directives[1])
    try:
        return (key, parse_memory(value)) if key else ("gpu_memory", request.gpu_memory_mib or 0)
    except BadValueError:
        return key, 0


def _with_memory(gpus: Sequence[Gpu], least: int) -> list[Gpu]:
    return [gpu for gpu in gpus if (gpu.memory_mib or least) >= least]


def _with_capability(gpus: Sequence[Gpu], value: str) -> list[Gpu]:
    """compute_70 is 7.0 or newer, sm_70 the same within 7.x, and a comma means "or"."""
    terms = [_CAPABILITY.fullmatch(term.strip(" '\"").lower()) for term in value.split(",")]

    def admits(term: re.Match[str] | None, capability: Version) -> bool:
        if not term or not capability:
            return True
        return capability >= (int(term[2]), int(term[3])) and (term[1] == "compute" or capability[0] == int(term[2]))

    return [gpu for gpu in gpus if any(admits(term, gpu.capability) for term in terms)]


def capabilities_within(good: Sequence[Gpu], gpus: Sequence[Gpu]) -> str | None:
    """The value of the capability directive that admits the most of these GPUs, and only good ones."""

    def is_safe(term: str) -> bool:
        return all(gpu in good for gpu in _with_capability(gpus, term))

    terms: dict[int, str] = {}
    for major, minor in sorted({gpu.capability for gpu in good if gpu.capability}):
        if is_safe(term := f"compute_{major}{minor}"):
            return ",".join([*terms.values(), term])
        if is_safe(term := f"sm_{major}{minor}"):
            terms.setdefault(major, term)
    return ",".join(terms.values()) or None


def check(request: Request, cluster: Cluster) -> Iterator[Violation]:
    """Finds the faults that the queue's rules miss where its `node` doesn't give the model or the memory."""
    if not request.gpus:
        return
    node = cluster.queue_or_cluster(request.queue).node
    if node.gpu_model:
        yield from _check_memory_size(request, cluster)
    elif cluster.gpu_models:
        yield from _check_against_models(request, cluster, knows_memory=bool(node.gpu_memory))


def _check_against_models(request: Request, cluster: Cluster, knows_memory: bool) -> Iterator[Violation]:
    model, (memory_key, memory) = request.gpu_model, _least_memory(request, cluster)
    capability_key, capabilities = _directive(request, cluster, cluster.gpu_directives[0])
    if not (model or memory or capabilities):
        return
    gpus: Sequence[Gpu] = [gpu for name in cluster.gpu_models for gpu in gpus_meant_by(name)]
    if model:
        requested = _requested_gpus(model, cluster)
        has_a_word = any(same_model(name, model) for name in cluster.gpu_words)
        if not common(gpus, requested) and not has_a_word:
            message = f"asks for {model} GPUs, but the cluster has {', '.join(cluster.gpu_models)}."
            yield Violation("gpu-model", "gpus", message, f"Set `gpus: {request.gpus}`, or name one.", "gpu_models")
            return
        gpus = common(gpus, requested) or requested
    if not (admitted := _with_capability(gpus, capabilities)):
        newest = max(gpu.capability for gpu in gpus)
        name = cluster.gpu_directives[0]
        message = f"has {name}={capabilities}, which no GPU here has, so it never starts."
        fix = f"Set `{name}: compute_{newest[0]}{newest[1]}`, or remove it."
        yield Violation("gpu-model", capability_key, message, fix, "gpu_models")
    elif not knows_memory and not _with_memory(admitted, memory):
        most = max(gpu.memory_mib or 0 for gpu in admitted)
        wanted, has = as_written("gpu_memory", memory), as_written("gpu_memory", most)
        message = f"asks for {wanted} of GPU memory, but the largest GPU that it can get has {has}."
        fix = f"Set `{memory_key.removeprefix('directives.')}: {has}`."
        yield Violation("gpu-memory", memory_key, message, fix, "gpu_models", only_warns=not most_memory(admitted))


def _check_memory_size(request: Request, cluster: Cluster) -> Iterator[Violation]:
    node, model = cluster.queue_or_cluster(request.queue).node, request.gpu_model
    # A node's label or the site's own word selects it.
    if not model or cluster.gpu_selection == "label" or word_for(model, cluster.gpu_types):
        return
    short = insufficient_gpus(node, model, None)
    if short and len(short) < len(gpus_in(node)):
        sure = (
            f"Set `queue: {name}`."
            for name, queue in cluster.queues.items()
            if queue.automatic and queue.node.gpu_memory and fits(replace(request, queue=name), queue)
        )
        fix = next(sure, f"Set `gpus: {node.gpu_model}:{request.gpus}`, and choose the nodes with `directives`.")
        message = f"asks for {model} GPUs, but may land on {names_of(short)}: its queue doesn't say which it has."
        yield Violation("gpu-memory", "gpus", message, fix, only_warns=True)
