"""Pods that last for one command: to open a shell like a job's, or to read a job's output."""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from gpuyard.backends.kubernetes import admission, names, run_manifests, sessions
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.ownership import label
from gpuyard.backends.kubernetes.pass_through import laid_over
from gpuyard.backends.kubernetes.run_state import points_in
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.backends.kubernetes.turns import Turns, ceilings_for
from gpuyard.execution.run import VISIT, Run
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Job
from gpuyard.remote.transport import Transport

_ROLE = "visitor"
_SETTLING_S = 20
_PID = "/dev/shm/gpuyard-visitor"
ARRIVE = f"echo $$ >{_PID}"
# The pod ends with the command that ran ARRIVE, or if none starts, so a closed laptop leaves no GPU allocated.
STAY = f"""\
trap 'exit 0' TERM
for _ in $(seq 120); do [ -s {_PID} ] || sleep 1; done
while kill -0 "$(cat {_PID})" 2>/dev/null; do sleep 1; done
sleep 5"""


@contextmanager
def started(
    runs: Runs, name: str, pod: KubernetesObject, like: Job | None = None, patience_s: float = math.inf
) -> Iterator[str]:
    """Yields the pod's name once it runs, and removes the pod afterwards. While it waits, it prints why."""
    kubectl, labels = runs.kubectl, {names.STACK_LABEL: runs.stack_label, names.ROLE_LABEL: _ROLE}
    labels |= {names.WORKLOAD_LABEL: like.name} if like else {}
    queue = like.request.queue if like else None
    metadata = {"generateName": f"{name[:46]}-visit-", "labels": labels | ({names.QUEUE_LABEL: queue} if queue else {})}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"backoffLimit": 0, "ttlSecondsAfterFinished": 60, "template": template}
    (wanted,) = admission.fitted(kubectl, {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    ceilings = ceilings_for(like.on(KubernetesCluster), like.spec.waive) if like else []
    turns = Turns(kubectl, runs.stack_label, ceilings).of(like.subject if like else name, wanted)
    if turns.ceilings:
        run_manifests.hold(wanted)
    (job,) = kubectl.create(wanted)
    try:
        if turns.ceilings:
            _wait_for_room(turns, wanted | job)
            turns.start(job["metadata"]["name"], turns.queue_or_default(queue))
        yield _running_pod(runs, job, patience_s)
    finally:
        with suppress(GpuyardError):
            kubectl.run("delete", "job", job["metadata"]["name"], "--wait=false", "--ignore-not-found")


def _wait_for_room(turns: Turns, job: KubernetesObject) -> None:
    last = None
    while reason := turns.take([job]):
        if reason != last:
            print(f"Waiting for its turn: {(last := reason)}.", file=sys.stderr, flush=True)
        time.sleep(3)


def visits_in(listing: Sequence[KubernetesObject]) -> list[Run]:
    visitors = (point for point in points_in(listing) if label(point.job, names.ROLE_LABEL) == _ROLE)
    runs = (Run(str(label(p.job, names.WORKLOAD_LABEL)), p.name, p.verdict({}).state, VISIT) for p in visitors)
    return [run for run in runs if run.is_live]


@contextmanager
def reached(runs: Runs, name: str, pod: KubernetesObject, patience_s: float = math.inf) -> Iterator[Transport]:
    """Gives a transport into a pod of its own, which lasts as long as this process's shell in it."""
    with started(runs, name, pod, patience_s=patience_s) as running:
        transport = sessions.PodTransport(runs.kubectl, running)
        transport.run_short(ARRIVE)
        yield transport


def _running_pod(runs: Runs, job: KubernetesObject, patience_s: float) -> str:
    last, since = None, time.monotonic()
    while True:
        found = points_in(runs.kubectl.get("jobs,pods", f"--selector={names.ROLE_LABEL}={_ROLE}"))
        point = next((point for point in found if point.name == job["metadata"]["name"]), None)
        if point and point.running:
            return str(point.running[0]["metadata"]["name"])
        is_slow = time.monotonic() - since > 3
        verdict = point and point.verdict(runs.warnings() if is_slow else {})
        if not verdict or verdict.state not in ("queued", "running"):
            cause = f"The pod for this command ended at once: {verdict.reason if verdict else 'it was deleted'}"
            raise GpuyardError(cause, "Its image needs sh. For `fetch` and `logs`, set the cluster's `helper_image`.")
        is_hopeless = admission.is_certain(verdict.reason or "") or "image can't be pulled" in (verdict.reason or "")
        if time.monotonic() - since > min(patience_s, _SETTLING_S if is_hopeless else math.inf) and verdict.reason:
            raise GpuyardError(
                f"No pod can be made for this command: {verdict.reason}", "See the cluster's `helper_image`."
            )
        if is_slow and verdict.reason and verdict.reason != last:
            print(f"Waiting for a pod: {(last := verdict.reason)}", file=sys.stderr, flush=True)
        time.sleep(2 if is_slow else 0.5)


def reader_pod(of: KubernetesObject, image: str | None, folder: str, near: str | None) -> KubernetesObject:
    """Mounts only that volume of the pod `of` which holds the folder. Its disk may be tied to the node `near`."""
    mounts = of["containers"][0]["volumeMounts"]
    holding = [mount for mount in mounts if PurePosixPath(folder).is_relative_to(mount["mountPath"])]
    mount = max(holding, key=lambda mount: len(mount["mountPath"]))
    pod = run_manifests.helper_pod(of, image, ["/bin/sh", "-c", STAY])
    pod["containers"][0] |= {"volumeMounts": [mount]}
    pod["volumes"] = [volume for volume in of["volumes"] if volume["name"] == mount["name"]]
    if near:
        wish = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [near]}]}
        preferred = [{"weight": 100, "preference": wish}]
        pod["affinity"] = laid_over(
            pod.get("affinity"), {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
        )
    return pod
