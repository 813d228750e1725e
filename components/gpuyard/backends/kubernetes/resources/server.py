"""The resources of a service or a notebook on Kubernetes."""

from typing import TYPE_CHECKING

import pulumi

from gpuyard.backends.kubernetes import container, format_1, manifests, names
from gpuyard.backends.kubernetes.resources.workload import WorkloadObjects
from gpuyard.plan.model import Server
from gpuyard.provider.schema import RolloutInputs
from gpuyard.resources.plugin import assigned

if TYPE_CHECKING:
    from gpuyard.backends.kubernetes.resources.cluster import KubernetesResources


def declare_server(server: Server, cluster: "KubernetesResources", parent: pulumi.Resource) -> None:
    objects = WorkloadObjects(server, cluster, parent)
    supports = objects.declare(manifests.supports(server, objects.known))
    # A Secret whose values change is replaced, and so gets a new uid.
    version = assigned(supports["secret"].metadata.uid) if "secret" in supports else None
    wanted = manifests.deployment(server, objects.known, version, stopped=server.name in cluster.seen.stopped)
    if server.name not in cluster.seen.stopped and _can_go_on(server, live := cluster.seen.commands.get(server.name)):
        wanted["spec"]["template"]["spec"]["containers"][0]["command"] = live
    deployment = objects.declare({"main": wanted})["main"]
    objects.declare(manifests.entrances(server, objects.known))
    inputs = {
        "deployment": names.object_name(server),
        "generation": assigned(deployment.metadata.generation),
        "uid": assigned(deployment.metadata.uid),
        "retired": cluster.seen.retired,
        "timeout_s": server.spec.start_timeout,
    }
    cluster.users_of_code.append(objects.own(RolloutInputs, inputs))


def _can_go_on(server: Server, live: list[str] | None) -> bool:
    """Says whether the live command differs from today's only in our own programs, which must restart nothing."""
    if not live or not container.idle_timeout(server):
        return False
    return live[-1] == container.stamp(server, live[:-1]) or live == format_1.idle_command(server)
