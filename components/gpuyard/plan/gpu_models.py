"""The names of GPU models: which mean the same, and what they say of memory."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from gpuyard.sites.gpu_tables import Gpu, gpus_named, plain_name
from gpuyard.spec.limits import NodeSize

# Sites round differently: one lists a 48 GB A40 as 46 GB.
_ROUNDING = 0.1


def _names(gpus: Iterable[Gpu]) -> set[str]:
    return {gpu.name for gpu in gpus}


def gpus_meant_by(model: str) -> tuple[Gpu, ...]:
    """A model that is not in the table becomes a GPU of which only the name is known."""
    return gpus_named(model) or (Gpu(model),)


def common(gpus: Sequence[Gpu], others: Sequence[Gpu]) -> list[Gpu]:
    names = set(map(plain_name, _names(others)))
    return [gpu for gpu in gpus if plain_name(gpu.name) in names]


def same_model(one: str, other: str) -> bool:
    """Whether they can be one GPU, as `v100` and `Tesla-V100-SXM2-32GB` can."""
    return plain_name(one) == plain_name(other) or bool(common(gpus_named(one), gpus_named(other)))


def _with_memory(gpus: Sequence[Gpu], mib: int | None) -> list[Gpu]:
    return [gpu for gpu in gpus if not (mib and gpu.memory_mib) or abs(gpu.memory_mib - mib) <= _ROUNDING * mib]


def gpus_in(node: NodeSize) -> Sequence[Gpu]:
    gpus = gpus_meant_by(node.gpu_model) if node.gpu_model else ()
    return _with_memory(gpus, node.gpu_memory) or gpus


def may_have(node: NodeSize, model: str) -> bool:
    if not node.gpu_model or plain_name(model) == plain_name(node.gpu_model):
        return True
    wanted = gpus_named(model)
    return bool(common(_with_memory(wanted, node.gpu_memory) if _names_memory(model) else wanted, gpus_in(node)))


def _names_memory(model: str) -> bool:
    return bool(re.search(r"(?i)\d ?gb", model))


def most_memory(gpus: Sequence[Gpu]) -> int | None:
    """Returns None if any GPU's memory is unknown, or if the largest figure is unconfirmed."""
    largest = max(gpus, key=lambda gpu: gpu.memory_mib or math.inf, default=None)
    return largest.memory_mib if largest and "memory_gb" not in largest.unconfirmed else None


def insufficient_gpus(node: NodeSize, model: str | None, memory_mib: int | None) -> list[Gpu]:
    """If the node's model comes in several memory sizes and the site names none, returns those that won't do."""
    if node.gpu_memory or not (model or memory_mib) or len(present := gpus_in(node)) < 2:
        return []
    wanted = common(present, gpus_meant_by(model)) if model else present
    return [gpu for gpu in present if gpu not in wanted or (gpu.memory_mib or 0) < (memory_mib or 0)]


def word_for(model: str, words: Mapping[str, str], node: NodeSize | None = None) -> str | None:
    """Finds the site's name that is sure to select this model.

    The name for `A100` won't do for `A100-80GB`, unless all of the site's A100s have 80 GB.
    """
    for name, word in words.items():
        if plain_name(name) == plain_name(model):
            return word
    for name, word in words.items():
        given: Sequence[Gpu] = gpus_named(name)
        for also_known in (gpus_named(word), gpus_in(node) if node else ()):
            given = common(given, also_known) or given
        if given and _names(given) <= _names(gpus_named(model)):
            return word
    return None


def resource_for(model: str | None, resources: Mapping[str, str]) -> str | None:
    """A resource that covers a whole family is needed for each of its members too."""
    if not model:
        return None
    of_its_family = (resource for name, resource in resources.items() if same_model(name, model))
    return word_for(model, resources) or next(of_its_family, None)
