"""Sums up a cluster's nodes as the `node` of a profile."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from gpuyard.discovery.draft import non_empty
from gpuyard.spec.units import format_duration, format_memory

T = TypeVar("T")


@dataclass(frozen=True)
class Shape:
    """This describes one node. Memory is in MiB, and None means unknown."""

    cpus: int | None
    memory: int | None
    gpus: int = 0
    gpu_model: str | None = None
    gpu_memory: int | None = None


def least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def unanimous(values: Iterable[T]) -> T | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def size(mib: int | None) -> str | None:
    return format_memory(mib) if mib else None


def duration(seconds: int | None) -> str | None:
    return format_duration(seconds) if seconds else None


def largest(
    shapes: Sequence[Shape], gpus: int | None = None, cpus: int | None = None, memory: int | None = None
) -> dict[str, Any]:
    """Takes the largest amounts of any node, within these limits. A model is given only if all the GPUs share it."""
    most_gpus = least(max((shape.gpus for shape in shapes), default=None), gpus)
    with_gpus = [shape for shape in shapes if shape.gpus and most_gpus]
    node = {
        "gpus": most_gpus,
        "gpu_model": unanimous(shape.gpu_model for shape in with_gpus),
        "gpu_memory": size(unanimous(shape.gpu_memory for shape in with_gpus)),
        "cpus": least(max((shape.cpus for shape in shapes if shape.cpus), default=None), cpus) or None,
        "memory": size(least(max((shape.memory for shape in shapes if shape.memory), default=None), memory)),
    }
    return non_empty(node)


def several_models(shapes: Sequence[Shape]) -> list[str]:
    """Returns none unless every GPU's model is known, since a partial list would refuse jobs that can run."""
    models = {shape.gpu_model or "" for shape in shapes if shape.gpus}
    return sorted(models) if len(models) > 1 and all(models) else []


def mixed_note(shapes: Sequence[Shape]) -> str:
    return "Its nodes differ, and `node` has the most that any has." if len(set(shapes)) > 1 else ""


def number(value: str | None) -> int | None:
    """Returns None for anything but digits, such as UNLIMITED."""
    return int(value) if value and re.fullmatch("[0-9]{1,15}", value) else None
