"""The name of a workload's code on a cluster."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gpuyard.interfaces.artifact import Artifact, slug
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.workloads import Server

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.interfaces.artifact import Destination
    from gpuyard.plan.model import AnyWorkload


class Code(Artifact):
    """A job's code is a snapshot. A server's is one folder, which changes while it runs."""

    @classmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> Self | None:
        if workload.spec.code is None:
            return None
        if isinstance(workload.spec, Server):
            made = short_hash(str(workload.identity), "live code", workload.name)
            return cls(workload.name, made, f"code/{workload.name}.live-{made}")
        name = str(Path(workload.spec.code))
        made = short_hash(str(workload.identity), "code", name, artifacts.code_version(workload))
        return cls(name, made, f"code/{slug(Path(name).name) or 'project'}-{made}")

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        if isinstance(workload.spec, Server):
            version = folder.artifacts.code_version(workload)
            return "gpuyard:storage:LiveCode", {"source": workload.spec.code, "version": version}
        return "gpuyard:storage:Code", {
            "source": self.name,
            "jobs_are_root": runtime_of(workload.cluster.spec).jobs_are_root,
        }
