"""The points of an array or a sweep. A point's number gives its values, so no script lists them all."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.workloads import JobSpec

_LONGEST_NAME = 255


@dataclass(frozen=True)
class Axis:
    name: str
    values: tuple[str, ...]
    stride: int
    """Point n has values[n // stride % len(values)]."""

    @property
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
        stride *= len(values)
    return found[::-1]


def folder_of(labels: Iterable[str]) -> str:
    """Returns a point's folder. What would make its name too long goes into a folder within it."""
    folder = ""
    for label in labels:
        fits = len(folder.rpartition("/")[2]) + 1 + len(label) <= _LONGEST_NAME
        folder += ("" if not folder else "_" if fits else "/") + label
    return folder
