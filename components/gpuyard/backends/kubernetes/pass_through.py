"""A workload's `pod`: fields that are laid over the spec of its pod, and what they add to its request."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from gpuyard.backends.kubernetes.pod_spec import PodSpec
from gpuyard.backends.kubernetes.quantities import cpus_as_stored, parse_quantity, quantity
from gpuyard.plan.model import Request
from gpuyard.spec.pod_keys import MAIN_CONTAINER
from gpuyard.spec.units import whole_if_possible

_MERGED_BY = {
    "containers": "name",
    "initContainers": "name",
    "volumes": "name",
    "env": "name",
    "volumeMounts": "mountPath",
}
_ADDED_TO = ("tolerations", "imagePullSecrets", "envFrom", "ports")
_MIB = 1024**2


def laid_over(ours: Any, theirs: Any, key: str = "") -> Any:
    """Mappings merge, and so do the items of a list that have one name. Any other value takes the place of ours."""
    if isinstance(theirs, Mapping):
        below = ours if isinstance(ours, Mapping) else {}
        if key in ("requests", "limits"):
            return {**below, **{name: _as_stored(name, amount) for name, amount in theirs.items()}}
        return {**below, **{name: laid_over(below.get(name), value, name) for name, value in theirs.items()}}
    if isinstance(theirs, list) and key in _MERGED_BY:
        items = {item[_MERGED_BY[key]]: item for item in ours or ()}
        for item in theirs:
            items[item[_MERGED_BY[key]]] = laid_over(items.get(item[_MERGED_BY[key]]), item)
        return list(items.values())
    return [*(ours or ()), *theirs] if key in _ADDED_TO else theirs


def _as_stored(resource: str, written: object) -> str:
    amount = parse_quantity(written)
    if resource == "cpu":
        return cpus_as_stored(float(amount))
    return quantity(int(amount // _MIB)) if amount and not amount % _MIB and "i" in str(written) else str(written)


def fault_in(fields: Mapping[str, Any]) -> str | None:
    try:
        whole_request(Request("job"), fields, "", (), strictly=True)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        return f"an item lacks its {error}" if isinstance(error, KeyError) else str(error)
    return None


def whole_request(
    request: Request, fields: Mapping[str, Any], gpu: str, gpu_names: Collection[str], strictly: bool = False
) -> Request:
    """Fields that can't be read add nothing, since `check` refuses them."""
    if not strictly and fault_in(fields):
        return request
    own = {"cpu": request.cpus or 0, "memory": (request.memory_mib or 0) * _MIB, gpu: request.gpus}
    main = {"name": MAIN_CONTAINER, "resources": {"requests": own, "limits": own}}
    pod = PodSpec(laid_over({"containers": [main]}, fields))
    return replace(
        request,
        gpus=math.ceil(pod.gpus(gpu_names) or 0),
        cpus=whole_if_possible(float(pod.total("cpu") or 0)) or None,
        memory_mib=math.ceil((pod.total("memory") or 0) / _MIB) or None,
        mounts=[*request.mounts, *pod.host_paths()],
        other_images=[*request.other_images, *pod.images()],
    )
