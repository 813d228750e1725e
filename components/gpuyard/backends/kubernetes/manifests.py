"""A service or a notebook as Kubernetes objects."""

from gpuyard.backends.kubernetes import code, container, names, objects, pod, routes
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Known, Manifest, finished
from gpuyard.execution.needs import Artifacts
from gpuyard.plan.model import Server


def supports(server: Server, known: Known) -> dict[str, Manifest]:
    """Returns the objects that must exist before the pod, by their roles."""
    made = objects.secrets(server, known)
    if server.spec.storage:
        claim = objects.claim(server.spec.storage.size, server.on(KubernetesCluster).storage_class, "ReadWriteOnce")
        made["volume"] = finished(server, known, names.claim_name(server), claim)
    name = names.power_name(names.object_name(server))
    return made | {role: finished(server, known, name, body) for role, body in _power(server, known).items()}


def _power(server: Server, known: Known) -> dict[str, Manifest]:
    """The marker of a stop has an object of its own: a Deployment gets replaced, and a pod must not edit it."""
    name, marker = names.object_name(server), {"marker": {"apiVersion": "v1", "kind": "ConfigMap"}}
    if not container.idle_timeout(server):
        return marker
    rights = [
        objects.right("patch", "apps", "deployments/scale", [name]),
        objects.right("patch", "", "configmaps", [names.power_name(name)]),
    ]
    return marker | objects.account(names.power_name(name), known.namespace, rights)


def entrances(server: Server, known: Known) -> dict[str, Manifest]:
    made = {"service": routes.service(server)} | ({"route": routes.route(server)} if names.host(server) else {})
    return {role: finished(server, known, names.object_name(server), body) for role, body in made.items()}


def deployment(server: Server, known: Known, secret_version: object = None, stopped: bool = False) -> Manifest:
    """A new `secret_version` restarts the pod, which reads its Secret only when it starts."""
    name = names.object_name(server)
    metadata = {
        "labels": {names.INSTANCE_LABEL: name, **names.selector(name)},
        "annotations": {"gpuyard/secret-version": secret_version},
    }
    spec = {
        "replicas": 0 if stopped else server.request.nodes,
        # A rolling update would wait for ever while the old pod holds the GPU or the volume.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": names.selector(name)},
        "template": {"metadata": metadata, "spec": _pod(server, known)},
    }
    return finished(server, known, name, {"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec})


def _pod(server: Server, known: Known) -> Manifest:
    path = container.storage_path(server)
    own = [pod.Attached(pod.claimed(names.claim_name(server)), path)] if path else []
    spec = pod.spec(server, known, container.container(server, known.image), own, code.UNPACK if known.code else None)
    if container.idle_timeout(server):
        account = names.power_name(names.object_name(server))
        spec |= {"serviceAccountName": account, "automountServiceAccountToken": True}
    return spec


def every_object(server: Server, known: Known) -> list[Manifest]:
    claims = objects.made_claims(server, known.namespace)
    return [*claims, *supports(server, known).values(), deployment(server, known), *entrances(server, known).values()]


def offline_yaml(server: Server, artifacts: Artifacts) -> str:
    return objects.as_yaml(every_object(server, objects.stand_ins(server, artifacts)))
