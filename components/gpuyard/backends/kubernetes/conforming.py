"""Fitting manifests to what a namespace demands of every pod and route."""

from dataclasses import dataclass

from gpuyard.backends.kubernetes.objects import Manifest

HELPER_AMOUNTS = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "500m", "memory": "128Mi"}}
EVEN_AMOUNTS = {side: {"cpu": "200m", "memory": "128Mi"} for side in ("requests", "limits")}
_HOME = {"name": "gpuyard-home", "mountPath": "/gpuyard-home"}
_USER = 1000
_DISK = "ephemeral-storage"


@dataclass(frozen=True)
class Demands:
    is_restricted: bool = False
    """It has Pod Security `restricted`."""
    is_strict: bool = False
    """It refuses our small pod as that is, perhaps for a limit that is far above its request."""
    limits_disk: bool = False
    """A LimitRange would give a container a limit of disk, which may be below its request."""
    is_openshift: bool = False
    refuses_timeouts: bool = False


def pod_in(manifest: Manifest) -> Manifest | None:
    spec = manifest.get("spec", {})
    template = spec.get("jobTemplate", manifest).get("spec", {}).get("template")
    pod: Manifest | None = template and template["spec"]
    return pod


def has_been_restricted(pod: Manifest) -> bool:
    return any(volume["name"] == _HOME["name"] for volume in pod.get("volumes", ()))


def fit(manifest: Manifest, demands: Demands) -> Manifest:
    """Changes the manifest in place, and returns it."""
    if pod := pod_in(manifest):
        pod |= fitted_pod(pod, demands)
    if manifest["kind"] == "Ingress" and demands.is_openshift and lacks_a_certificate(manifest):
        # OpenShift makes no Route for a host that is listed without a Secret.
        del manifest["spec"]["tls"]
        manifest["metadata"]["annotations"].setdefault("route.openshift.io/termination", "edge")
    if manifest["kind"] == "HTTPRoute" and demands.refuses_timeouts:
        for rule in manifest["spec"]["rules"]:
            del rule["timeouts"]
    return manifest


def lacks_a_certificate(ingress: Manifest) -> bool:
    return any("secretName" not in each for each in ingress["spec"].get("tls", ()))


def asks_for_disk(container: Manifest) -> bool:
    return _DISK in container.get("resources", {}).get("requests", {})


def _is_a_helper(container: Manifest) -> bool:
    own = container.get("resources", {})
    return all(own.get(side, {}).get("cpu") == amounts["cpu"] for side, amounts in HELPER_AMOUNTS.items())


def fitted_pod(pod: Manifest, demands: Demands) -> Manifest:
    def fitted(container: Manifest) -> Manifest:
        if demands.limits_disk and asks_for_disk(container):
            asked = container["resources"]
            container = container | {
                "resources": asked | {"limits": {_DISK: asked["requests"][_DISK]} | asked.get("limits", {})}
            }
        if demands.is_strict and _is_a_helper(container):
            even = {side: each | {"cpu": EVEN_AMOUNTS[side]["cpu"]} for side, each in container["resources"].items()}
            container = container | {"resources": even}
        return _restricted_container(container) if demands.is_restricted else container

    pod = pod | {key: list(map(fitted, pod[key])) for key in ("initContainers", "containers") if pod.get(key)}
    if not demands.is_restricted:
        return pod
    user = {"runAsNonRoot": True, "runAsUser": _USER, "runAsGroup": _USER, "fsGroup": _USER}
    context = user | {"fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": {"type": "RuntimeDefault"}}
    home = [] if has_been_restricted(pod) else [{"name": _HOME["name"], "emptyDir": {}}]
    return pod | {
        "securityContext": context | pod.get("securityContext", {}),
        "volumes": [*pod.get("volumes", ()), *home],
    }


def _restricted_container(container: Manifest) -> Manifest:
    """A user that the image doesn't know has no home folder and no name, and Jupyter and PyTorch need those."""
    env, mounts = container.get("env", []), container.get("volumeMounts", [])
    ours = {"HOME": _HOME["mountPath"], "USER": "gpuyard"}
    more = [{"name": name, "value": value} for name, value in ours.items() if all(each["name"] != name for each in env)]
    context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    return container | {
        "securityContext": context | container.get("securityContext", {}),
        "env": [*more, *env],
        "volumeMounts": [*mounts, *[_HOME] * (_HOME not in mounts)],
    }
