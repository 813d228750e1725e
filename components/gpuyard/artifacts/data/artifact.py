"""The name of a data set on a cluster: a link of the stack's own, to a version that several stacks may share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from gpuyard.execution import layout
from gpuyard.execution.data import inputs_of, keys_of
from gpuyard.execution.tags import owner_mark
from gpuyard.interfaces.artifact import Artifact
from gpuyard.plan.short_hash import short_hash

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.interfaces.artifact import Destination
    from gpuyard.plan.data import Data
    from gpuyard.plan.model import AnyWorkload


class DataLink(Artifact):
    @classmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> None:
        """A workload can have several, so each is `named`."""

    @classmethod
    def named(cls, data: Data, workload: AnyWorkload, artifacts: Artifacts) -> Self:
        where = workload.cluster.spec.data_dir
        made = short_hash(
            str(workload.identity), data.name, keys_of(data, workload), artifacts.data_version(data), where
        )
        return cls(f"data/{data.name}", made, f"{layout.DATA_LINKS}/{owner_mark(workload.identity)}/{data.name}-{made}")

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        data = next(each for each in workload.data if self.name == f"data/{each.name}")
        inputs = inputs_of(data, workload, folder.artifacts.data_version(data))
        return "gpuyard:storage:Data", inputs | folder.source_of(data)
