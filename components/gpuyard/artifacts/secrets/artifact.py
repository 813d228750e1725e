"""The name of a workload's file of secrets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from gpuyard.execution.servers import secret_names
from gpuyard.execution.tags import secrets_id
from gpuyard.interfaces.artifact import Artifact

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.interfaces.artifact import Destination
    from gpuyard.plan.model import AnyWorkload


class SecretsFile(Artifact):
    @classmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> Self | None:
        path = f"secrets/{workload.name}{workload.one_run.secrets_suffix}.env"
        return cls(path, secrets_id(str(workload.identity), path), path) if secret_names(workload) else None

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        return "gpuyard:storage:File", {"private": True}
