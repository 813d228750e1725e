"""Pods that last for one command: to open a shell like a job's, or to read a job's output."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from gpuyard.backends.kubernetes import names, run_manifests, sessions
from gpuyard.backends.kubernetes.kubectl import KubernetesObject
from gpuyard.backends.kubernetes.run_state import points_in
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.findings import GpuyardError
from gpuyard.remote.archive import CHUNK

_ROLE = "visitor"
_PID = "/dev/shm/gpuyard-visitor"
ARRIVE = f"echo $$ >{_PID}"
# The pod ends with the command that ran ARRIVE, or if none starts, so a closed laptop leaves no GPU allocated.
STAY = f"""\
trap 'exit 0' TERM
for _ in $(seq 120); do [ -s {_PID} ] || sleep 1; done
while kill -0 "$(cat {_PID})" 2>/dev/null; do sleep 1; done
sleep 5"""


@contextmanager
def started(runs: Runs, name: str, pod: KubernetesObject, queue: str | None = None) -> Iterator[str]:
    """Yields the pod's name once it runs, and removes the pod afterwards. While it waits, it prints why."""
    kubectl, labels = runs.kubectl, {names.STACK_LABEL: runs.stack_label, names.ROLE_LABEL: _ROLE}
    metadata = {"generateName": f"{name[:46]}-visit-", "labels": labels | ({names.QUEUE_LABEL: queue} if queue else {})}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"backoffLimit": 0, "ttlSecondsAfterFinished": 60, "template": template}
    (job,) = kubectl.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    try:
        yield _running_pod(runs, job)
    finally:
        with suppress(GpuyardError):
            kubectl.run("delete", "job", job["metadata"]["name"], "--wait=false", "--ignore-not-found")


def _running_pod(runs: Runs, job: KubernetesObject) -> str:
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
        pod["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return pod


def output_of(runs: Runs, name: str, pod: KubernetesObject, script: str) -> Iterator[bytes]:
    """Streams what the script prints in a pod of its own. A failure is raised at the end."""
    with started(runs, name, pod) as running, tempfile.TemporaryFile() as errors:
        command = sessions.exec_command(runs.kubectl, running, f"{ARRIVE}\n{script}")
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process:
            assert process.stdout
            while chunk := process.stdout.read(CHUNK):
                yield chunk
        if process.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().partition("\n")[0]
            raise GpuyardError(f"The output of `{name}` can't be read: {said}", "Has it run? See `gpuyard status`.")
