"""Drafts a profile from the objects of a Kubernetes cluster that the user may read."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.discovery.draft import NVIDIA, ProfileDraft, new_draft, non_empty
from gpuyard.discovery.nodes import Shape, largest, least, mixed_note, number, several_models, size, unanimous
from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import UnreachableError

_GATEWAYS = "gateways.gateway.networking.k8s.io"
_OWN = ("resourcequotas", "limitranges", "ingresses", "persistentvolumeclaims")
_SHARED = ("nodes", "storageclasses", "ingressclasses", "runtimeclasses", _GATEWAYS)
_GPU_RESOURCE = re.compile(r"(?:requests\.)?((?:nvidia|amd)\.com/gpu|gpu\.intel\.com/(?:i915|xe))")
_MODEL_LABELS = ("nvidia.com/gpu.product", "cloud.google.com/gke-accelerator", "amd.com/gpu.product-name")
_SHARED_FILE_SYSTEM = re.compile(r"nfs|cephfs|efs|filestore|azure-?file|file\.csi|lustre|gluster|weka|beegfs")
Objects = Sequence[KubernetesObject]
Listings = Mapping[str, Objects | None]
"""The objects of each kind, or None for a kind that the user may not list."""


def discover(cluster: KubernetesCluster) -> ProfileDraft:
    kubectl = Kubectl(cluster.context, cluster.namespace)
    draft = new_draft(cluster.kind, kubectl.server())
    draft.learn(context=cluster.context or kubectl.run("config", "current-context").strip())
    draft.learn(namespace=kubectl.resolved_namespace())
    read(_list_objects(kubectl), draft)
    return draft


def _list_objects(kubectl: Kubectl) -> Listings:
    def listed(kind: str) -> Objects | None:
        try:
            return kubectl.get(kind, *["--all-namespaces"] * (kind == _GATEWAYS))
        except UnreachableError:
            raise
        except GpuyardError:
            return None

    # The first kind is listed alone, so that a refused login is not tried again.
    first, *others = kinds = (*_OWN, *_SHARED)
    answers = [listed(first)]
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(kinds, [*answers, *pool.map(listed, others)], strict=True))


def read(listings: Listings, draft: ProfileDraft) -> None:
    nodes = [node for node in listings["nodes"] or () if not node.get("spec", {}).get("unschedulable")]
    # A quota with scopes holds for only some pods.
    quotas = [q["spec"] for q in listings["resourcequotas"] or () if not q["spec"].keys() & {"scopes", "scopeSelector"}]
    hard = [quota.get("hard", {}) for quota in quotas]
    names = [name for amounts in [*map(_allocatable, nodes), *hard] for name in amounts if amounts[name] != "0"]
    resource = _commonest(match[1] for name in names if (match := _GPU_RESOURCE.fullmatch(name))) or NVIDIA
    if resource != NVIDIA:
        draft.learn(gpu_resource=resource)
    draft.learn(quota=_quota(hard, resource))
    if listings["resourcequotas"] is None:
        draft.unknown["quota"] = "You may not list this namespace's quotas. Is it yours? See --namespace."
    _read_nodes(nodes, listings["limitranges"] or (), resource, draft)
    if listings["nodes"] is None:
        draft.unknown["node, gpu_models, driver, tolerations"] = "You may not list nodes."
    if listings["runtimeclasses"] is None:
        draft.unknown["runtime_class"] = "You may not list runtime classes. Some sites need `nvidia`."
    elif resource == NVIDIA and "nvidia" in map(_name, listings["runtimeclasses"]):
        draft.guess("runtime_class", "nvidia", "It exists, and pods with GPUs usually need it.")
    _read_storage(listings, draft)
    _read_ingress(listings, draft)


def _name(found: KubernetesObject) -> str:
    return str(found["metadata"]["name"])


def _allocatable(node: KubernetesObject) -> dict[str, str]:
    return dict(node.get("status", {}).get("allocatable", {}))


def _commonest(values: Iterable[str | None]) -> str | None:
    return next((value for value, _ in Counter(filter(None, values)).most_common(1)), None)


def _tightest(limits: Iterable[Mapping[str, str]], *keys: str, unit: int = 1) -> int | None:
    return least(*(int(parse_quantity(limit[key]) / unit) for limit in limits for key in keys if key in limit))


def _quota(hard: Sequence[Mapping[str, str]], resource: str) -> dict[str, Any]:
    amounts = {
        "gpus": _tightest(hard, f"requests.{resource}"),
        "cpus": _tightest(hard, "cpu", "requests.cpu", "limits.cpu") or None,
        "memory": size(_tightest(hard, "memory", "requests.memory", "limits.memory", unit=2**20)),
    }
    return non_empty(amounts)


def _read_nodes(nodes: Objects, ranges: Objects, resource: str, draft: ProfileDraft) -> None:
    with_gpus = [node for node in nodes if _tightest([_allocatable(node)], resource)]
    labels = [node["metadata"].get("labels", {}) for node in with_gpus]
    label = next((key for key in _MODEL_LABELS if any(key in own for own in labels)), _MODEL_LABELS[0])
    shapes = [_shape(node, resource, label) for node in nodes]
    caps = [
        limit.get("max", {}) for r in ranges for limit in r["spec"]["limits"] if limit["type"] in ("Container", "Pod")
    ]
    node = largest(shapes, _tightest(caps, resource), _tightest(caps, "cpu"), _tightest(caps, "memory", unit=2**20))
    draft.learn_platform(own.get("kubernetes.io/arch", "") for own in labels)
    draft.learn(
        node=node,
        gpu_label=None if label == _MODEL_LABELS[0] else label,
        gpu_models=several_models(shapes),
        gpu_types={own[label]: own[label] for own in labels if own.get(label)},
    )
    draft.notes["node"] = mixed_note(shapes) or "No more than the namespace's LimitRange allows." * any(caps)
    if nodes and not with_gpus:
        draft.guesses["node.gpus"] = "No node has a GPU now, but the cluster may add some on demand."
    if not all(label in own for own in labels):
        draft.unknown["gpu_models"] = f"Not every node with GPUs has the label {label}."
    draft.learn_driver([_driver(own) for own in labels], "No label of the nodes gives it. Run nvidia-smi in a pod.")
    _read_taints(with_gpus, resource, draft)


def _shape(node: KubernetesObject, resource: str, label: str) -> Shape:
    has, labels = [_allocatable(node)], node["metadata"].get("labels", {})
    each = str(labels.get("nvidia.com/gpu.memory", ""))
    return Shape(
        cpus=_tightest(has, "cpu"),
        memory=_tightest(has, "memory", unit=2**20),
        gpus=_tightest(has, resource) or 0,
        gpu_model=labels.get(label),
        gpu_memory=number(each),
    )


def _driver(labels: Mapping[str, str]) -> str:
    parts = (labels.get(f"nvidia.com/cuda.driver.{part}") for part in ("major", "minor", "rev"))
    text = labels.get("nvidia.com/cuda.driver-version.full") or ".".join(filter(None, parts))
    return text if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}", text) else ""


def _read_taints(nodes: Objects, resource: str, draft: ProfileDraft) -> None:
    """Any taint but the GPU's own may keep a node for someone else, so it is only reported."""
    taints = (taint for node in nodes for taint in node.get("spec", {}).get("taints", ()))
    keys = {taint["key"] for taint in taints if not taint["key"].startswith("node.kubernetes.io/")}
    if resource in keys:
        draft.learn(tolerations=[{"key": resource, "operator": "Exists"}])
    if others := sorted(keys - {resource}):
        draft.unknown["tolerations"] = f"Ask whether you may use the GPU nodes tainted {', '.join(others)}."


def _default_of(classes: Objects) -> str | None:
    for one in classes:
        annotations = one["metadata"].get("annotations", {})
        if any(key.endswith("/is-default-class") and value == "true" for key, value in annotations.items()):
            return _name(one)
    return None


def _read_storage(listings: Listings, draft: ProfileDraft) -> None:
    classes = listings["storageclasses"]
    bound = [c["spec"] for c in listings["persistentvolumeclaims"] or () if c.get("status", {}).get("phase") == "Bound"]
    if default := _default_of(classes or ()):
        draft.learn(storage_class=default)
    elif used := _commonest(claim.get("storageClassName") for claim in bound) or unanimous(map(_name, classes or ())):
        draft.guess("storage_class", used, "The namespace's volumes have it, or there is no other.")
    else:
        draft.unknown["storage_class"] = _choices(classes, "storage classes")
    proven = _commonest(claim.get("storageClassName") for claim in bound if "ReadWriteMany" in claim["accessModes"])
    likely = (_name(one) for one in classes or () if _SHARED_FILE_SYSTEM.search(one.get("provisioner", "")))
    if for_results := proven or next(likely, None):
        draft.guess("results", {"storage_class": for_results}, "It seems to be a file system that nodes can share.")
    else:
        draft.unknown["results"] = "Jobs' output needs a ReadWriteMany class, or else `access: ReadWriteOnce`."


def _read_ingress(listings: Listings, draft: ProfileDraft) -> None:
    classes, gateways = listings["ingressclasses"], listings[_GATEWAYS] or ()
    existing = [ingress["spec"] for ingress in listings["ingresses"] or ()]
    if chosen := _default_of(classes or ()) or unanimous(map(_name, classes or ())):
        draft.learn(ingress={"class": chosen})
    elif used := _commonest(ingress.get("ingressClassName") for ingress in existing):
        draft.guess("ingress", {"class": used}, "The namespace's Ingresses have it.")
    elif len(gateways) == 1 and not classes:
        gateway = {"name": _name(gateways[0]), "namespace": gateways[0]["metadata"]["namespace"]}
        draft.guess("ingress", {"gateway": gateway}, "The only Gateway, which may not take your routes.")
    else:
        draft.unknown["ingress"] = _choices(classes, "ingress classes")
    hosts = (rule.get("host", "") for ingress in existing for rule in ingress.get("rules", ()))
    if domain := _commonest(host.partition(".")[2] for host in hosts):
        draft.guess("domain", domain, "The namespace's Ingresses are below it. Any name there must reach the cluster.")
    else:
        draft.unknown["domain"] = "Without one, `gpuyard open` forwards a notebook's port."


def _choices(classes: Objects | None, what: str) -> str:
    if classes is None:
        return f"You may not list {what}, so the cluster's default is used."
    return f"None is the default. Choose among {', '.join(map(_name, classes))}." if classes else "There are none."
