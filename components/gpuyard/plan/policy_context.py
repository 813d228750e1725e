"""What a resource carries for the policy pack, beyond what can be read from the resource itself."""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from gpuyard.plan.directives import in_force
from gpuyard.plan.model import AnyWorkload
from gpuyard.spec.limits import Waivers

WAIVE_ANNOTATION = "gpuyard/waive"
REQUEST_ANNOTATION = "gpuyard/asked"


class _Context(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class ScriptContext(_Context):
    """What the pack needs to check a script's request against a profile other than the stack's own."""

    waive: Waivers = {}
    after: tuple[str, ...] = ()
    is_sweep: bool = False
    scheduler_queue: str | None = None
    directives: dict[str, str | bool] | None = None
    """Every directive in the script, including the cluster's and the queue's."""

    @classmethod
    def of(cls, workload: AnyWorkload) -> Self:
        request, cluster = workload.request, workload.cluster.spec
        return cls(
            waive=cluster.waive | workload.spec.waive,
            after=getattr(workload.spec, "after", ()),
            is_sweep=bool(getattr(workload.spec, "sweep", None)),
            scheduler_queue=cluster.queue_or_cluster(request.queue).name or request.queue,
            directives=in_force(request, cluster),
        )


class PodContext(_Context):
    """What a pod's spec doesn't show: it names the image by digest, and a shell enforces the time limit."""

    image: str | None = None
    cuda: str | None = None
    time_s: int | None = None
    uses: tuple[str, ...] = ()


def annotations_for_policies(workload: AnyWorkload) -> dict[str, str]:
    request = workload.request
    context = PodContext(image=request.image, cuda=request.cuda, time_s=request.time_s, uses=tuple(request.uses))
    values = {REQUEST_ANNOTATION: context.stored(), WAIVE_ANNOTATION: workload.cluster.spec.waive | workload.spec.waive}
    return {name: json.dumps(value, sort_keys=True) for name, value in values.items() if value}
