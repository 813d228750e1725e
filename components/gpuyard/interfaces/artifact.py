"""An artifact is something that a workload needs in its stack's folder, such as an image or a snapshot of code."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.plan.data import Data
    from gpuyard.plan.model import AnyWorkload, BuiltImage, Plan


class Destination(Protocol):
    """A folder that artifacts are made in. Under Pulumi, what only the cluster knows is an Output."""

    @property
    def plan(self) -> Plan: ...

    @property
    def artifacts(self) -> Artifacts: ...

    def from_path(self, make: Callable[[str], Any]) -> Any: ...

    def pushed(self, image: BuiltImage) -> Any:
        """Returns the reference of a declared image in its registry."""

    def source_of(self, data: Data) -> dict[str, Any]:
        """Returns the `commit` and the `secrets` with which the data is fetched."""


@dataclass(frozen=True)
class Artifact(ABC):
    """It is named by a hash of its inputs and its stack, so a new version is made beside the old one.

    Its folder also holds the lifecycle that makes it, and inventory.sh, which surveys and removes it.
    """

    name: str
    """The name stays the same from one version to the next."""
    id: str
    path: str
    """The path starts from the cluster's `dir`."""

    @classmethod
    @abstractmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> Self | None:
        """None if the workload needs none."""

    @abstractmethod
    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        """The type token of the resource that makes it, and the inputs that are particular to that type."""

    @property
    def location(self) -> str:
        """What a script calls it. Variables expand in this as in a stack file's paths."""
        return f"$GPUYARD_DIR/{self.path}"

    def presence_test(self, workload: AnyWorkload) -> str:
        """Shell that succeeds if it is on the machine. GPUYARD_DIR is set."""
        return f'[ -e "$GPUYARD_DIR/{self.path}" ]'


def slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip("-.")[:40]
