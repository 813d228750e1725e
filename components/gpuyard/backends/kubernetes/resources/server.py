"""The resources of a service or a notebook on Kubernetes."""

from typing import TYPE_CHECKING

import pulumi

from gpuyard.backends.kubernetes import manifests, names, running_servers
from gpuyard.backends.kubernetes.conforming import fit
from gpuyard.backends.kubernetes.objects import Known, Manifest
from gpuyard.backends.kubernetes.preflight import LiveNamespace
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
    deployment = objects.declare({"main": _deployment(server, objects.known, cluster.seen, version)})["main"]
    entrances = manifests.entrances(server, objects.known)
    objects.declare({role: fit(each, cluster.seen.demands) for role, each in entrances.items()})
    inputs = {
        "deployment": names.object_name(server),
        "generation": assigned(deployment.metadata.generation),
        "uid": assigned(deployment.metadata.uid),
        "retired": list(cluster.seen.retired),
        "timeout_s": server.spec.start_timeout,
    }
    cluster.users_of_code.append(objects.own(RolloutInputs, inputs))


def _deployment(server: Server, known: Known, seen: LiveNamespace, version: pulumi.Input[str] | None) -> Manifest:
    is_stopped, live = server.name in seen.stopped, seen.deployments.get(server.name)
    wanted = fit(manifests.deployment(server, known, version, stopped=is_stopped), seen.demands)
    if is_stopped or not live:
        return wanted
    running_servers.keep_our_programs(server, wanted, live)
    kept, anew = running_servers.as_it_runs(server, known, live, seen.demands, version), wanted["spec"]
    if kept and kept["spec"] != anew:
        # Whether the image or a secret has changed is known only later.
        annotations = live["spec"]["template"]["metadata"].get("annotations", {})
        running = [running_servers.main_of(live)["image"], annotations.get(manifests.SECRET_VERSION)]
        now = pulumi.Output.all(known.image, version)
        wanted["spec"] = now.apply(lambda values: kept["spec"] if values == running else anew)
    return wanted
