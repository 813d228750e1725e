"""The name of a workload's environment on a cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from gpuyard.execution.needs import modules_of
from gpuyard.interfaces.artifact import Artifact
from gpuyard.plan.environment import Environment, keys_of
from gpuyard.plan.short_hash import short_hash
from gpuyard.sites.gpu_tables import cuda_of_driver
from gpuyard.spec.scheduled import Scheduled

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.interfaces.artifact import Destination
    from gpuyard.plan.model import AnyWorkload


class EnvironmentArtifact(Artifact):
    """Modules alone, and an environment that the user made, get one too: making it is what checks them."""

    @classmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> Self | None:
        held, modules = workload.environment or Environment(), modules_of(workload)
        if workload.image and not (held.conda and workload.cluster.spec.runs_sifs):
            return None
        keys = keys_of(workload.spec)
        if not keys and not (modules and isinstance(workload.spec, Scheduled) and workload.spec.modules):
            return None
        contents = held.hash if held != Environment() else keys
        made = short_hash(str(workload.identity), "environment", contents, modules, bool(_cuda(workload)))
        return cls(f"{next(iter(keys), 'modules')}-{made}", made, f"envs/{made}")

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        keys, origin, cluster = keys_of(workload.spec), workload.origin, workload.cluster.spec
        users = (
            each for each in folder.plan.jobs if not each.spec.image and folder.artifacts.of(each).environment == self
        )
        return "gpuyard:storage:Environment", {
            "keys": keys,
            "modules": modules_of(workload),
            "lines": {"environment": vars(origin.at(*keys).location), "modules": vars(origin.at("modules").location)},
            "cuda": _cuda(workload),
            "driver": cluster.driver,
            "file_quota": cluster.file_quota,
            "needs_jupyter": any(each.notebook for each in users),
        }

    def presence_test(self, workload: AnyWorkload) -> str:
        return f'[ -s "{self.location}/complete" ]'


def _cuda(workload: AnyWorkload) -> str | None:
    cluster, held = workload.cluster.spec, workload.environment
    if not (held and held.conda and workload.request.gpus) or cluster.key_that_says_amd(workload.request.gpu_model):
        return None
    return workload.request.cuda or cuda_of_driver(cluster.driver)
