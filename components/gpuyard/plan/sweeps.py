"""The points of an array or a sweep. A point's number gives its values, so no script lists them all."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.workloads import JobSpec

_LONGEST_NAME = 255


@dataclass(frozen=True)
class Axis:
    name: str
    values: tuple[str, ...]
    stride: int
    """Point n has values[n // stride % len(values)]."""

    @cached_property
    def labels(self) -> list[str]:
        """The values as folder names. They don't depend on the order, so adding a value moves no results."""
        safe = (re.sub(r"[^\w.+-]+", "-", value, flags=re.ASCII)[:40] for value in self.values)
        return [
            f"{self.name}={label}" + ("" if label == value else f"-{short_hash(value)[:6]}")
            for label, value in zip(safe, self.values, strict=True)
        ]


def axes(job: JobSpec) -> list[Axis]:
    """Axes are sorted by name, as Pulumi sorts keys. The array's index changes fastest, and then the last axis."""
    found, stride = [], job.array or 1
    for name, values in sorted(job.sweep.items(), reverse=True):
        found.append(Axis(name, values, stride))
        stride *= 1 if job.lists_points else len(values)
    return found[::-1]


def folder_of(labels: Iterable[str]) -> str:
    """Returns a point's folder. What would make its name too long goes into a folder within it."""
    folder = ""
    for label in labels:
        fits = len(folder.rpartition("/")[2]) + 1 + len(label) <= _LONGEST_NAME
        folder += ("" if not folder else "_" if fits else "/") + label
    return folder


class Point(NamedTuple):
    values: dict[str, str]
    """These are the swept variables and, in an array, its ARRAY_INDEX."""
    folder: str
    """This is its own part of OUTPUT_DIR."""


def point_at(number: int, axes: Sequence[Axis], array: int | None) -> Point:
    chosen = [(axis, number // axis.stride % len(axis.values)) for axis in axes]
    index = {"ARRAY_INDEX": str(number % array)} if array else {}
    folders = [folder_of(axis.labels[n] for axis, n in chosen), *index.values()]
    return Point({axis.name: axis.values[n] for axis, n in chosen} | index, "/".join(filter(None, folders)))


def count_of(axes: Sequence[Axis], array: int | None) -> int:
    return max((axis.stride * len(axis.values) for axis in axes), default=array or 1)
