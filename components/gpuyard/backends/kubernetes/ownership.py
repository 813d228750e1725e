"""Telling which stack an object belongs to. To Pulumi a create is an upsert, so it would overwrite a colleague's."""

from collections.abc import Iterable, Sequence

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject
from gpuyard.findings import GpuyardError


def address(manifest: KubernetesObject) -> str:
    """Returns `kind.group/name` for kubectl. The group tells a Service from another API's kind of that name."""
    group = manifest["apiVersion"].rpartition("/")[0]
    return f"{'.'.join(filter(None, (manifest['kind'].lower(), group)))}/{manifest['metadata']['name']}"


def label(found: KubernetesObject, name: str) -> str | None:
    value = found["metadata"].get("labels", {}).get(name)
    return None if value is None else str(value)


def annotation(found: KubernetesObject, name: str) -> str | None:
    value = found["metadata"].get("annotations", {}).get(name)
    return None if value is None else str(value)


def foreign(found: Iterable[KubernetesObject], stack_label: str) -> list[KubernetesObject]:
    return [item for item in found if label(item, names.STACK_LABEL) != stack_label]


def describe(strangers: Sequence[KubernetesObject]) -> str:
    def one(item: KubernetesObject) -> str:
        stack = label(item, names.STACK_LABEL)
        maker = f"belongs to the stack {stack}" if stack else "was not made by this stack"
        return f"the {item['kind']} `{item['metadata']['name']}` {maker}"

    return ", and ".join(map(one, strangers))


def refuse_foreign(found: Iterable[KubernetesObject], stack_label: str, subject: str, fix: str) -> None:
    if strangers := foreign(found, stack_label):
        raise GpuyardError(f"{subject}: {describe(strangers)}.", fix)


def existing(kubectl: Kubectl, addresses: Sequence[str]) -> list[KubernetesObject]:
    return kubectl.get(*addresses) if addresses else []
