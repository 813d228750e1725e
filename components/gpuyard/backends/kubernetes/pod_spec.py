"""What one pod asks for, counted as Kubernetes' scheduler does."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType
from typing import Any

from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.plan.written_request import ends_in_sleep
from gpuyard.rules.pods import ContainerSize

# NVIDIA's plugin names a resource after a model or a MIG slice too. Its network cards share the prefix.
_GPU = re.compile(
    r"nvidia\.com/(?!.*(mem|cores|rdma|roce|sriov|hostdev|mlnx|infiniband)).+"
    r"|amd\.com/(gpu|[cdqst]px_nps\d).*|gpu\.intel\.com/(i915|xe)|.+/v?gpu(\.shared)?"
)
_SIDES = ("requests", "limits")
Properties = Mapping[str, Any]
UNKNOWN: Properties = MappingProxyType({})
"""Stands for a value that only `up` learns. It is false and empty, so most readers need no special case."""


def below(props: Properties, *keys: str) -> Any:
    """Follows the keys. A missing value is an empty mapping, and anything below an unknown one is unknown."""
    found: Any = props
    for key in keys:
        if found is UNKNOWN:
            break
        if not isinstance(found, Mapping):
            raise ValueError(f"what holds `{key}` should be a mapping")
        found = {} if found.get(key) is None else found[key]
    return found


@dataclass(frozen=True)
class PodSpec:
    spec: Properties

    @property
    def containers(self) -> list[Properties]:
        return [*below(self.spec, "containers"), *below(self.spec, "initContainers")]

    def gpus(self, also_named: Collection[str] = ()) -> Fraction | None:
        """`also_named` are a cluster's own names for GPUs."""
        names = {name for c in self.containers for side in _SIDES for name in below(c, "resources", side)}
        each = [self.total(name) for name in {"nvidia.com/gpu", *also_named, *filter(_GPU.fullmatch, names)}]
        return None if None in each else sum(filter(None, each), Fraction())

    def total(self, resource: str) -> Fraction | None:
        """Returns None if a part is unknown. An init container runs beside only the sidecars listed before it."""
        lists = [below(self.spec, key) for key in ("containers", "initContainers")]
        if any(part is UNKNOWN for part in lists) or any(_amount(c, resource) is None for c in self.containers):
            return None
        sidecars = peak = Fraction()
        for container in lists[1]:
            amount = _amount(container, resource) or Fraction()
            peak = max(peak, sidecars + amount)
            sidecars += amount if container.get("restartPolicy") == "Always" else Fraction()
        lasting = sum((_amount(container, resource) or Fraction() for container in lists[0]), sidecars)
        return max(peak, lasting, _amount(self.spec, resource) or Fraction())

    def sizes(self) -> Iterator[ContainerSize]:
        for holder in (*self.containers, self.spec):
            sides = (below(holder, "resources", side).items() for side in _SIDES)
            amounts = ({name: parse_quantity(q) for name, q in side if q is not UNKNOWN} for side in sides)
            yield ContainerSize(holder.get("name") or "the pod", *amounts)

    def images(self) -> list[str]:
        return [container["image"] for container in self.containers if container.get("image")]

    def gpu_images(self, also_named: Collection[str]) -> list[str]:
        """Leaves out containers without a GPU, which never use the driver."""
        with_gpus = [c for c in self.containers if PodSpec({"containers": [c]}).gpus(also_named) != 0]
        return PodSpec({"containers": with_gpus}).images()

    def variables(self) -> Iterator[tuple[str, str]]:
        """Yields the variables that have literal values, with references as a stack file writes them."""
        for variable in (variable for container in self.containers for variable in below(container, "env")):
            if variable.get("value"):
                yield variable.get("name") or "a variable", re.sub(r"\$\((\w+)\)", r"${\1}", str(variable["value"]))

    def host_paths(self) -> list[str]:
        """A privileged container can mount any of its node's disks."""
        paths = [path for volume in below(self.spec, "volumes") if (path := below(volume, "hostPath", "path"))]
        return paths + ["/dev"] * any(below(each, "securityContext", "privileged") for each in self.containers)

    def sleeps(self) -> bool:
        for container in below(self.spec, "containers"):
            words = [str(word or "?") for key in ("command", "args") for word in below(container, key)]
            # A script is one word, and its own arguments may follow it.
            if any(map(ends_in_sleep, [" ".join(words), *words])):
                return True
        return False


def _amount(holder: Properties, resource: str) -> Fraction | None:
    """Returns the larger of the request and the limit, or None if either is unknown."""
    sides = [below(holder, "resources", side, resource) for side in _SIDES]
    if any(side is UNKNOWN for side in sides):
        return None
    return max(Fraction(), *(parse_quantity(side or 0) for side in sides))
