"""What a resource asks for, read from its inputs."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.plan.model import Request
from gpuyard.plan.requests import complete
from gpuyard.policy.sites import note_cluster, rules_for
from gpuyard.provider.schema import FileInputs
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.units import whole_if_possible

DEPLOYMENT = "kubernetes:apps/v1:Deployment"
JOB = "kubernetes:batch/v1:Job"
CRON_JOB = "kubernetes:batch/v1:CronJob"
Properties = Mapping[str, Any]


def requests_of(kind: str, props: Properties, config: Mapping[str, object]) -> Iterator[tuple[Request, Cluster]]:
    """Touches no input that it doesn't need: in a preview, reading an unknown one skips the policy."""
    if kind.startswith("gpuyard:index:") and props.get("declared_on"):
        note_cluster(props["declared_on"], props["rules"])
    elif kind == FileInputs.token and props.get("request"):
        asked: Properties = {
            k: whole_if_possible(v) if isinstance(v, float) else v for k, v in props["request"].items()
        }
        for cluster in rules_for(config, props["cluster"]):
            yield complete(Request(**asked), cluster), cluster
    elif kind in (DEPLOYMENT, JOB, CRON_JOB):
        metadata = props.get("metadata", {})
        declared_on = metadata.get("labels", {}).get(names.CLUSTER_LABEL)
        for cluster in rules_for(config, declared_on, None if declared_on else metadata.get("namespace")):
            spec = (props["spec"]["jobTemplate"] if kind == CRON_JOB else props)["spec"]
            yield _of_pod(spec["template"]["spec"], cluster.gpu_resource), cluster


def _of_pod(pod: Properties, gpu_resource: str) -> Request:
    def of_container(container: Properties, resource: str) -> Fraction:
        sides = (container.get("resources", {}).get(side, {}) for side in ("requests", "limits"))
        return max(parse_quantity(side.get(resource, 0)) for side in sides)

    def total(resource: str) -> Fraction:
        """As the scheduler counts: what runs side by side adds up, and each init container runs alone."""
        starters = list(pod.get("initContainers", []))
        lasting = [*pod["containers"], *(c for c in starters if c.get("restartPolicy") == "Always")]
        together = sum((of_container(container, resource) for container in lasting), Fraction())
        return max([together, *(of_container(container, resource) for container in starters)])

    return Request(
        kind="service",
        gpus=int(total(gpu_resource)),
        cpus=whole_if_possible(float(total("cpu"))) or None,
        memory_mib=math.ceil(total("memory") / 1024**2) or None,
    )
