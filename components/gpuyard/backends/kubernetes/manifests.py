"""A service or a notebook as Kubernetes objects."""

from gpuyard.backends.kubernetes import code, container, names, objects, pod, routes
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Known, Manifest, finished
from gpuyard.backends.kubernetes.pass_through import laid_over
from gpuyard.execution.needs import Artifacts
from gpuyard.plan.model import Server

SECRET_VERSION = "gpuyard/secret-version"
_DRAIN_S = 3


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
    return marker | objects.account(names.power_name(name), known.namespace, rights, server.spec.service_account)


def entrances(server: Server, known: Known) -> dict[str, Manifest]:
    made = {"service": routes.service(server)} | ({"route": routes.route(server)} if names.host(server) else {})
    return {role: finished(server, known, names.object_name(server), body) for role, body in made.items()}


def is_rolled(server: Server) -> bool:
    return server.request.nodes > 1


def deployment(
    server: Server, known: Known, secret_version: object = None, stopped: bool = False, drains: bool | None = None
) -> Manifest:
    """A new `secret_version` restarts the pod, which reads its Secret only when it starts.

    A pod that `drains` goes on answering until the ingress has learnt that it is leaving.
    """
    name, drains = names.object_name(server), is_rolled(server) if drains is None else drains
    labels = {names.INSTANCE_LABEL: name, **names.selector(name)}
    template = {
        "metadata": pod.metadata(server, labels, {SECRET_VERSION: secret_version}),
        "spec": _pod(server, known, drains),
    }
    # A pod more than `replicas` would wait for ever while the old ones hold the GPUs or the volume.
    one_by_one = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    is_gradual = drains and is_rolled(server)
    spec = {
        "replicas": 0 if stopped else server.request.nodes,
        "strategy": one_by_one if is_gradual else {"type": "Recreate"},
        "minReadySeconds": _DRAIN_S if is_gradual else None,
        "selector": {"matchLabels": names.selector(name)},
        "template": template,
    }
    return finished(server, known, name, {"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec})


def _pod(server: Server, known: Known, drains: bool) -> Manifest:
    path, main = container.storage_path(server), container.container(server, known.image)
    own = [pod.Attached(pod.claimed(names.claim_name(server)), path)] if path else []
    main["lifecycle"] = {"preStop": {"sleep": {"seconds": _DRAIN_S}}} if drains else None
    unpack = code.UNPACK_ANY if known.code_is_large else code.UNPACK
    spec = pod.spec(server, known, main, own, unpack if known.code else None)
    spec["terminationGracePeriodSeconds"] += _DRAIN_S * drains
    if container.idle_timeout(server):
        account = server.spec.service_account or names.power_name(names.object_name(server))
        spec |= {"serviceAccountName": account, "automountServiceAccountToken": True}
    if getattr(server.spec, "token", False):
        spec["initContainers"] = [*(spec["initContainers"] or ()), container.guard(server, known.image)]
    return dict(laid_over(spec, server.spec.pod))


def every_object(server: Server, known: Known) -> list[Manifest]:
    claims = objects.made_claims(server, known)
    return [*claims, *supports(server, known).values(), deployment(server, known), *entrances(server, known).values()]


def offline_yaml(server: Server, artifacts: Artifacts) -> str:
    return objects.as_yaml(every_object(server, objects.stand_ins(server, artifacts)))
