"""A Kubernetes object that lets traffic in from outside the cluster."""

from collections.abc import Iterator
from typing import Any

from gpuyard.backends.kubernetes.pod_spec import below
from gpuyard.policy.inputs import Resource


def services_behind(resource: Resource) -> set[str]:
    """Returns the names of the Services that it makes public, and none for any other resource."""
    if not resource.type.startswith("kubernetes:"):
        return set()
    kind, spec = resource.props.get("kind") or resource.type.rpartition(":")[2], resource.props.get("spec") or {}
    if kind == "Service" and spec.get("type") in ("LoadBalancer", "NodePort"):
        return {str(below(resource.props, "metadata", "name") or resource.name)}
    return set(_backends(spec)) if kind in ("Ingress", "HTTPRoute") else set()


def _backends(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _backends(item, key)
    elif isinstance(value, dict) and key in ("service", "backendRefs"):
        yield str(value.get("name"))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _backends(item, name)
