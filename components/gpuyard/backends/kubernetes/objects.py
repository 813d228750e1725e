"""What the manifests of every workload share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from gpuyard.backends.kubernetes import code, data, names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.quantities import quantity
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.servers import secret_names
from gpuyard.plan.model import AnyWorkload, BuiltImage, PulledImage
from gpuyard.spec.images import Registry

Manifest = dict[str, Any]
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Known:
    """Only `up` learns these values. They are placed and never read, so they may be Pulumi's outputs."""

    namespace: str | None
    image: object
    secrets: Mapping[str, object]
    pull_config: object | None
    """This is the content of the pull secret, if one is to be made."""
    code: str | None = None
    """This is the name of the ConfigMap that holds the code."""
    data: Sequence[str] = ()
    """This has the path of each data set's link."""
    code_is_large: bool = False


def registry_of(workload: AnyWorkload) -> Registry | None:
    image = workload.image
    return image.registry.spec if isinstance(image, BuiltImage | PulledImage) and image.registry else None


def stand_ins(workload: AnyWorkload, artifacts: Artifacts) -> Known:
    image, registry = workload.image, registry_of(workload)
    assert isinstance(image, BuiltImage | PulledImage)
    reference = image.repository if isinstance(image, BuiltImage) else str(image.reference)
    pinned = isinstance(image, PulledImage) and image.reference.digest
    return Known(
        namespace=workload.on(KubernetesCluster).namespace,
        image=reference if pinned else f"{reference}@sha256:<known-after-up>",
        secrets=dict.fromkeys(secret_names(workload), "<secret>"),
        pull_config="<secret>" if registry and not registry.pull_secret else None,
        code=code.name_of(workload, artifacts),
        data=[link.path for link in artifacts.data(workload)],
        code_is_large=code.is_large(workload, artifacts),
    )


# libyaml's dumper, where PyYAML has it, is several times faster.
_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _Readable(_Dumper):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def as_yaml(manifests: Iterable[Manifest]) -> str:
    header = "# Rendered by gpuyard, for reading. Values in <angle brackets> are stand-ins.\n"
    return header + yaml.dump_all(manifests, Dumper=_Readable, sort_keys=False, allow_unicode=True)


def secrets(workload: AnyWorkload, known: Known) -> dict[str, Manifest]:
    """Returns the workload's Secrets under the keys `secret` and `pull`."""

    def secret(name: str, kind: str, data: Mapping[str, object]) -> Manifest:
        body = {"apiVersion": "v1", "kind": "Secret", "type": kind, "stringData": dict(data)}
        return finished(workload, known, name, body)

    made = {"secret": secret(names.secret_name(workload), "Opaque", known.secrets)} if known.secrets else {}
    if known.pull_config is not None:
        login = {".dockerconfigjson": known.pull_config}
        made["pull"] = secret(names.pull_secret_name(workload), "kubernetes.io/dockerconfigjson", login)
    return made


def claim(size_mib: int, storage_class: str | None, access: str) -> Manifest:
    size = {"requests": {"storage": quantity(size_mib)}}
    spec = {"accessModes": [access], "storageClassName": storage_class, "resources": size}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}


def made_claims(workload: AnyWorkload, known: Known) -> list[Manifest]:
    """These belong to the stack, since several workloads may mount one."""
    labels, default = (
        names.stack_labels(names.stack_label(workload.identity)),
        workload.on(KubernetesCluster).storage_class,
    )
    return [
        for_pulumi(
            str(each.claim), known.namespace, labels, claim(each.size or 0, each.storage_class or default, each.access)
        )
        for each in data.volumes_to_make(workload, known.code_is_large)
    ]


def right(verbs: str, group: str, resource: str, of: Iterable[str]) -> Manifest:
    return {"apiGroups": [group], "resources": [resource], "resourceNames": list(of), "verbs": verbs.split()}


def account(
    name: str, namespace: str | None, rights: list[Manifest], existing: str | None = None
) -> dict[str, Manifest]:
    """Returns a ServiceAccount with only these rights, or gives them to an `existing` one. The caller adds metadata."""
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": existing or name, "namespace": namespace}],
    }
    return {
        **({} if existing else {"account": {"apiVersion": "v1", "kind": "ServiceAccount"}}),
        "role": {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "rules": rights},
        "binding": {"apiVersion": f"{_RBAC}/v1", "kind": "RoleBinding", **binding},
    }


def finished(workload: AnyWorkload, known: Known, name: str, body: Manifest) -> Manifest:
    return for_pulumi(name, known.namespace, names.labels(workload), body)


def for_pulumi(name: str, namespace: str | None, labels: Mapping[str, str], body: Manifest) -> Manifest:
    # Pulumi's own waits are slow or blind to the cause, so our Rollout resource does the waiting. A Deployment
    # gets a condition that always holds, since skipAwait would also not wait for its deletion.
    no_wait = ("waitFor", "jsonpath={.metadata.name}") if body["kind"] == "Deployment" else ("skipAwait", "true")
    annotations = {
        f"pulumi.com/{no_wait[0]}": no_wait[1],
        # Takes back a field that was changed in a dashboard.
        "pulumi.com/patchForce": "true",
        **body.get("metadata", {}).get("annotations", {}),
    }
    metadata = {"name": name, "namespace": namespace, "labels": dict(labels), "annotations": annotations}
    head = {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata}
    return dict(without_blanks(head | body | head))


def without_blanks(value: Any) -> Any:
    """The API server drops empty maps and lists, and every refresh would show that as a change."""

    def is_blank(item: object) -> bool:
        return item is None or (isinstance(item, dict | list) and not item)

    if isinstance(value, dict):
        cleaned = {key: without_blanks(item) for key, item in value.items()}
        return {key: item for key, item in cleaned.items() if key == "emptyDir" or not is_blank(item)}
    if isinstance(value, list):
        return [item for item in map(without_blanks, value) if not is_blank(item)]
    return value


def holds(live: object, wanted: object) -> bool:
    """Says whether all that was declared is there. The API server and its webhooks add more."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(holds(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(wanted[0], dict):
        return isinstance(live, list) and all(any(holds(there, item) for there in live) for item in wanted)
    # The API server leaves out many a field that is false or 0.
    return live == wanted or (live is None and not wanted)
