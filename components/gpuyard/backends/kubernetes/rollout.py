"""Waiting for a Deployment to answer, and saying why when it won't."""

import base64
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.ownership import annotation
from gpuyard.backends.kubernetes.run_state import condition
from gpuyard.execution.servers import FIX_CRASH, FIX_OPEN_NOTEBOOK, OPEN_NOTEBOOK
from gpuyard.findings import GpuyardError
from gpuyard.spec.units import format_duration

_REVISION = "deployment.kubernetes.io/revision"
_BAD_IMAGE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_BAD_START = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
# A quota lags behind the pods that are going, and a pod behind its Secret.
_SETTLING_S = 10


@dataclass(frozen=True)
class Obstacle:
    cause: str
    fix: str = "See `gpuyard logs`. For a large image or a busy cluster, raise `start_timeout`."
    patience_s: float | None = None
    """The obstacle counts as a failure after this long. With None, it may last until the timeout."""
    needs_room: bool = False


@dataclass(frozen=True)
class Observation:
    deployment: KubernetesObject
    replica_set: KubernetesObject | None
    pods: list[KubernetesObject]
    """These are the pods of the current template that are not being deleted."""
    stopped: str | None = None
    """This says why the server was stopped: `command` or `idle`."""

    @property
    def generation(self) -> int:
        return int(self.deployment["metadata"]["generation"])

    @property
    def is_ready(self) -> bool:
        ready = [pod for pod in self.pods if condition(pod, "Ready")]
        return self.replica_set is not None and len(ready) >= self.deployment["spec"]["replicas"]


def observe(kubectl: Kubectl, name: str) -> Observation | None:
    found = kubectl.get("deployments,replicasets,pods,configmaps", selector_text({names.INSTANCE_LABEL: name}))
    deployment = next((o for o in found if o["kind"] == "Deployment" and o["metadata"]["name"] == name), None)
    if deployment is None:
        return None

    def children(parent: KubernetesObject) -> list[KubernetesObject]:
        return [
            item
            for item in found
            if any(owner["uid"] == parent["metadata"]["uid"] for owner in item["metadata"].get("ownerReferences", []))
            and not item["metadata"].get("deletionTimestamp")
        ]

    markers = (annotation(item, names.STOPPED_ANNOTATION) for item in found if item["kind"] == "ConfigMap")
    stopped = next(filter(None, markers), None)
    revision = deployment["metadata"].get("annotations", {}).get(_REVISION)
    current = next((s for s in children(deployment) if s["metadata"]["annotations"].get(_REVISION) == revision), None)
    seen = deployment.get("status", {}).get("observedGeneration") == deployment["metadata"]["generation"]
    if not seen or current is None or not _same_template(deployment, current):
        return Observation(deployment, None, [], stopped)
    return Observation(deployment, current, children(current), stopped)


def _same_template(deployment: KubernetesObject, replica_set: KubernetesObject) -> bool:
    """With Recreate, the revision stays the old one for as long as the old pod is stopping."""
    wanted, present = deployment["spec"]["template"], replica_set["spec"]["template"]
    same_annotations = wanted["metadata"].get("annotations") == present["metadata"].get("annotations")
    return bool(same_annotations and wanted["spec"] == present["spec"])


def wait(kubectl: Kubectl, name: str, timeout_s: int, retired: Collection[str], report: Callable[[str], None]) -> None:
    """`retired` are the stack's Deployments that this `up` will delete, but only at its end."""
    started = time.monotonic()
    first_seen: dict[str, float] = {}
    retired = list(retired)
    _end_back_off(kubectl, observe(kubectl, name))
    while (seen := observe(kubectl, name)) is None or not seen.is_ready:
        obstacle = find_obstacle(kubectl, seen) if seen else Obstacle("its Deployment is gone", "Run `up` again.", 0)
        now = time.monotonic()
        if obstacle.needs_room and retired:
            kubectl.run("scale", "deployment", *retired, "--replicas=0")
            with suppress(GpuyardError):
                kubectl.run(
                    "wait", "pods", "--for=delete", f"--selector={names.INSTANCE_LABEL} in ({','.join(retired)})"
                )
            retired = []
            _end_back_off(kubectl, seen)
            continue
        lasted = now - first_seen.setdefault(obstacle.fix, now)
        if obstacle.patience_s is not None and lasted >= obstacle.patience_s:
            raise GpuyardError(f"`{name}` can't start: {obstacle.cause}", obstacle.fix)
        if now - started > timeout_s:
            raise GpuyardError(
                f"`{name}` is not ready after {format_duration(timeout_s)}: {obstacle.cause}", obstacle.fix
            )
        report(obstacle.cause.splitlines()[0])
        time.sleep(1)


def _end_back_off(kubectl: Kubectl, seen: Observation | None) -> None:
    """After a failure Kubernetes waits up to 16 minutes to try again, though the cause may be gone."""
    if seen is None or seen.replica_set is None:
        return
    if condition(seen.replica_set, "ReplicaFailure"):
        name = seen.replica_set["metadata"]["name"]
        kubectl.run("annotate", "--overwrite", "replicaset", name, f"gpuyard/retried-at={int(time.time())}")
    for pod in seen.pods:
        if _blocking_container(pod).get("state", {}).get("waiting", {}).get("reason", "").endswith("BackOff"):
            kubectl.run("delete", "pod", pod["metadata"]["name"], "--wait=false", "--ignore-not-found")


def _blocking_container(pod: KubernetesObject) -> KubernetesObject:
    """Returns the status of the first init container that isn't ready, or else that of the main container."""
    unprepared = [status for status in pod.get("status", {}).get("initContainerStatuses", []) if not status["ready"]]
    statuses = pod.get("status", {}).get("containerStatuses", [])
    if unprepared:
        return dict(unprepared[0])
    return next((status for status in statuses if status["name"] == names.CONTAINER), {})


def find_obstacle(kubectl: Kubectl, seen: Observation) -> Obstacle:
    if seen.replica_set and (refusal := condition(seen.replica_set, "ReplicaFailure")):
        fix = "Ask for less, or stop something else in the namespace. See `kubectl describe quota,limitrange`."
        return Obstacle(refusal["message"].partition("is forbidden: ")[2] or refusal["message"], fix, _SETTLING_S, True)
    pod = next((pod for pod in seen.pods if not condition(pod, "Ready")), None)
    return _pod_obstacle(kubectl, pod) if pod else Obstacle("waiting for its pod to be made")


def _pod_obstacle(kubectl: Kubectl, pod: KubernetesObject) -> Obstacle:
    if unscheduled := condition(pod, "PodScheduled", "False"):
        message = unscheduled.get("message", "")
        if "not found" in message:
            return Obstacle(message, "Check the claims in the cluster's `volumes`.", _SETTLING_S)
        fix = "Ask for less, check the cluster's `storage_class` and `tolerations`, or raise `start_timeout`."
        return Obstacle(f"no node can take it: {message}", fix, needs_room=True)
    status = _blocking_container(pod)
    waiting = status.get("state", {}).get("waiting", {})
    reason, message = waiting.get("reason"), waiting.get("message", "")
    if reason in (*_BAD_IMAGE, "ErrImagePull"):
        fix = "Check the image's name, and the login of its registry."
        return Obstacle(f"its image can't be pulled: {message}", fix, 0 if reason in _BAD_IMAGE else _SETTLING_S)
    if reason in _BAD_START:
        return Obstacle(message, "Check `run`, `args`, `workdir` and `mounts` against the image.", _SETTLING_S)
    ended = status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated")
    if ended and "running" not in status["state"]:
        return _crash(kubectl, pod, ended)
    event = _last_event(kubectl, pod)
    if OPEN_NOTEBOOK in event:
        return Obstacle(f"{OPEN_NOTEBOOK}, so it was given no traffic.", FIX_OPEN_NOTEBOOK, 0)
    return Obstacle(event or "its pod is starting", needs_room="Multi-Attach" in event)


def _crash(kubectl: Kubectl, pod: KubernetesObject, ended: KubernetesObject) -> Obstacle:
    if ended.get("reason") == "OOMKilled":
        return Obstacle("it ran out of memory.", "Raise `memory`.", 0)
    log = ended.get("message", "")
    with suppress(GpuyardError):
        log += kubectl.run("logs", pod["metadata"]["name"], f"--container={names.CONTAINER}", "--tail=15")
    for secret in kubectl.get(f"secret/{pod['metadata']['labels'][names.INSTANCE_LABEL]}"):
        for value in filter(None, secret.get("data", {}).values()):
            log = log.replace(base64.b64decode(value).decode(errors="replace"), "[secret]")
    cause = f"it exited with status {ended.get('exitCode')}. The end of its log:\n{log.rstrip()}"
    return Obstacle(cause, FIX_CRASH, 0)


def _last_event(kubectl: Kubectl, pod: KubernetesObject) -> str:
    with suppress(GpuyardError):
        events = kubectl.get("events", f"--field-selector=involvedObject.uid={pod['metadata']['uid']}")
        if events:
            latest = max(events, key=lambda event: int(event["metadata"]["resourceVersion"]))
            return str(latest.get("message", "")).strip()
    return ""
