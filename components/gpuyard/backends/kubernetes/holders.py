"""Everyone's workloads in a namespace, whatever made them."""

import json
import math
import time
from contextlib import suppress
from datetime import datetime

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.backends.kubernetes.ownership import label
from gpuyard.backends.kubernetes.pod_agent import outcome
from gpuyard.backends.kubernetes.pod_spec import PodSpec
from gpuyard.execution.servers import TOKEN_VARIABLE
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import Holder
from gpuyard.plan.model import Request
from gpuyard.remote.threads import side_by_side

# Jupyter doesn't count this request as activity, and the token stays in the pod.
_LAST_ACTIVITY = f"""\
import http.client, os, sys
jupyter = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=4)
for path in ("/api/status", "/api/kernels?no_track_activity=1"):
    jupyter.request("GET", path, headers={{"Authorization": "token " + os.environ["{TOKEN_VARIABLE}"]}})
    print(jupyter.getresponse().read().decode().replace("\\n", ""))
"""


def holders_in(kubectl: Kubectl, cluster: KubernetesCluster) -> list[Holder]:
    listing = kubectl.get("pods,jobs,replicasets,deployments")
    by_uid, groups = (
        {item["metadata"]["uid"]: item for item in listing},
        dict[tuple[str | None, str, str], list[KubernetesObject]](),
    )
    for item in listing:
        is_live_pod = item["kind"] == "Pod" and item["status"].get("phase") in ("Pending", "Running")
        is_waiting = item["kind"] == "Job" and not outcome(item) and not item["status"].get("active")
        if (is_live_pod or is_waiting) and label(item, names.ROLE_LABEL) != "gate":
            state = "running" if item["status"].get("phase") == "Running" else "queued"
            groups.setdefault((*_owner_and_name(item, by_uid), state), []).append(item)
    return list(side_by_side(groups.items(), lambda each: _holder(kubectl, cluster, *each[0], each[1])))


def _owner_and_name(item: KubernetesObject, by_uid: dict[str, KubernetesObject]) -> tuple[str | None, str]:
    """Goes by the topmost object that made it. The owner of one of gpuyard's is its stack."""
    makers = item["metadata"].get("ownerReferences", ())
    if above := next((by_uid[maker["uid"]] for maker in makers if maker["uid"] in by_uid), None):
        owner, name = _owner_and_name(above, by_uid)
        return owner or label(item, "owner") or label(item, "user"), name
    stack, workload, run = (label(item, key) for key in (names.STACK_LABEL, names.WORKLOAD_LABEL, names.RUN_LABEL))
    name = f"{workload}@{run}" if run else workload or (makers[0] if makers else item["metadata"])["name"]
    return stack.rpartition("-")[0] if stack else label(item, "owner") or label(item, "user"), name


def _holder(
    kubectl: Kubectl,
    cluster: KubernetesCluster,
    owner: str | None,
    name: str,
    state: str,
    items: list[KubernetesObject],
) -> Holder:
    first = items[0]
    pod = PodSpec(first["spec"] if first["kind"] == "Pod" else first["spec"]["template"]["spec"])
    request = Request(
        "job",
        nodes=sum(1 if item["kind"] == "Pod" else item["spec"].get("parallelism", 1) for item in items),
        gpus=math.ceil(pod.gpus(cluster.gpu_resource_names) or 0),
        cpus=float(pod.total("cpu") or 0) or None,
        memory_mib=math.ceil((pod.total("memory") or 0) / 1024**2) or None,
        queue=label(first, names.QUEUE_LABEL),
    )
    if state != "running":
        return Holder(owner, name, state, request)
    nodes = ",".join(sorted({item["spec"]["nodeName"] for item in items}))
    age = _since(min(item["status"]["startTime"] for item in items))
    return Holder(owner, name, state, request, age, _idle_s(kubectl, first), nodes)


def _since(stamp: str) -> int:
    return max(int(time.time() - datetime.fromisoformat(stamp).timestamp()), 0)


def _idle_s(kubectl: Kubectl, pod: KubernetesObject) -> int | None:
    """Only a notebook of gpuyard's can be asked, and only with the right to run a command in it."""
    main = pod["spec"]["containers"][0]
    if label(pod, "gpuyard/app") and any(each["name"] == TOKEN_VARIABLE for each in main.get("env", ())):
        ask = ("python3", "-c", _LAST_ACTIVITY, str(main["ports"][0]["containerPort"]))
        with suppress(GpuyardError, ValueError, KeyError, TypeError):
            said = kubectl.run("exec", f"--container={names.CONTAINER}", pod["metadata"]["name"], "--", *ask)
            status, kernels = map(json.loads, said.splitlines())
            return 0 if any(each["execution_state"] == "busy" for each in kernels) else _since(status["last_activity"])
    return None
