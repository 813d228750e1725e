"""Reaching the volume that holds data, through a pod that lasts for one command."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from gpuyard.backends.kubernetes import data, pod, run_manifests, temporary_pods
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.conforming import HELPER_AMOUNTS
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.backends.kubernetes.objects import Known, Manifest, without_blanks
from gpuyard.backends.kubernetes.runs import Runs
from gpuyard.execution import layout
from gpuyard.execution.data import inputs_of
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.tags import owner_mark
from gpuyard.plan.data import Data
from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.short_hash import short_hash
from gpuyard.remote.transport import Transport
from gpuyard.storage.data.store import Store

MOUNTED_AT = "/volume"
_PATIENCE_S = 120
# A manifest of many files needs more than other helpers have.
_AMOUNTS = {side: amounts | {"memory": "512Mi"} for side, amounts in HELPER_AMOUNTS.items()}


def pod_for(workload: AnyWorkload, known: Known) -> Manifest:
    """It has the workload's image, unless the cluster has a `helper_image`."""
    cluster = workload.on(KubernetesCluster)
    like = pod.spec(workload, known, {"image": known.image, "env": [], "resources": {}}, [], None)
    made = run_manifests.helper_pod(like, cluster.helper_image, ["/bin/sh", "-c", temporary_pods.STAY])
    made["containers"][0] |= {"volumeMounts": [{"name": "data", "mountPath": MOUNTED_AT}], "resources": _AMOUNTS}
    volumes = [{"name": "data", **pod.claimed(data.home_of(cluster, workload.identity).claim)}]
    return dict(without_blanks(made | {"volumes": volumes}))


def inputs_for(wanted: Data, workload: AnyWorkload, known: Known, artifacts: Artifacts) -> dict[str, Any]:
    own, link = inputs_of(wanted, workload, artifacts.data_version(wanted)), known.data[workload.data.index(wanted)]
    home = data.home_of(workload.on(KubernetesCluster), workload.identity)
    where = {"claim": home.claim, "claim_mib": home.volume.size, "store": home.folder, "path": link}
    return own | where | {"pod": pod_for(workload, known)}


def store_in(transport: Transport, folder: str, links: str) -> Store:
    """`links` is the stack's folder of them, which has its mark for a name."""
    top = f"{MOUNTED_AT}/{folder}"
    return Store(transport, top + layout.DATA, top + links, links.rpartition("/")[2], is_shared=True, has_login=False)


def links_of(stack: object) -> str:
    return f"{layout.DATA_LINKS}/{owner_mark(stack)}"


class _SharedPod:
    def __init__(self) -> None:
        self.lock, self.held, self.users = threading.Lock(), ExitStack(), 0
        self.transport: Transport | None = None


_pods: dict[str, _SharedPod] = {}


@contextmanager
def reached(runs: Runs, spec: Manifest) -> Iterator[Transport]:
    """Resources that are at work at the same time share one pod."""
    shared = _pods.setdefault(json.dumps([runs.kubectl.namespace, spec], sort_keys=True), _SharedPod())
    with shared.lock:
        if not shared.transport:
            shared.transport = shared.held.enter_context(temporary_pods.reached(runs, "data", spec, _PATIENCE_S))
        shared.users += 1
    try:
        yield shared.transport
    finally:
        with shared.lock:
            shared.users -= 1
            if not shared.users:
                shared.transport = None
                shared.held.close()


def _notes(kubectl: Kubectl, claim: str, stack_label: str) -> dict[str, str]:
    notes = (each["metadata"].get("annotations", {}) for each in kubectl.get(f"persistentvolumeclaim/{claim}"))
    prefix = _prefix(stack_label)
    return {key.removeprefix(prefix): text for each in notes for key, text in each.items() if key.startswith(prefix)}


def _prefix(stack_label: str) -> str:
    return f"gpuyard-data/{short_hash(stack_label)}."


def noted_versions(kubectl: Kubectl, claim: str, stack_label: str) -> dict[str, str]:
    """The claim has the version of each link by its id, so that asking for one takes no pod."""
    return {key: text for key, text in _notes(kubectl, claim, stack_label).items() if key != "pod"}


def noted_pod(kubectl: Kubectl, claim: str, stack_label: str) -> Manifest | None:
    """With this, data can be cleaned up after its workloads have gone."""
    return dict(json.loads(_notes(kubectl, claim, stack_label).get("pod", "{}"))) or None


def note(kubectl: Kubectl, claim: str, stack_label: str, notes: Mapping[str, str | None]) -> None:
    if words := [f"{_prefix(stack_label)}{key}" + (f"={text}" if text else "-") for key, text in notes.items()]:
        kubectl.run("annotate", "--overwrite", f"persistentvolumeclaim/{claim}", *words)


def links_in(objects: Sequence[KubernetesObject]) -> set[str]:
    """Returns the ids of the links that these objects' pods mount."""
    return set(re.findall(rf'{re.escape(layout.DATA_LINKS)}/\w+/[\w.-]+-(\w{{12}})/files"', json.dumps(objects)))
