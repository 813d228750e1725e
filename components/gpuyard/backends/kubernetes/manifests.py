"""A service or a notebook as Kubernetes objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from gpuyard.backends.gpu_types import site_word
from gpuyard.backends.kubernetes import container, names, routes
from gpuyard.plan.model import BuiltImage, PulledImage, Server
from gpuyard.spec.images import Registry

Manifest = dict[str, Any]


@dataclass(frozen=True)
class Known:
    """What only `up` learns. Values are placed and never read, so they may be Pulumi's outputs."""

    namespace: str | None
    image: object
    secrets: Mapping[str, object]
    pull_config: object | None
    """The contents of a pull secret, if one is to be made."""


def registry_of(server: Server) -> Registry | None:
    image = server.image
    return image.registry.spec if isinstance(image, BuiltImage | PulledImage) and image.registry else None


def supports(server: Server, known: Known) -> dict[str, Manifest]:
    """What the pod needs to exist, by role."""
    name = names.object_name(server)
    made: dict[str, Manifest] = {}
    if known.secrets:
        made["secret"] = _finished(server, known, name, _secret("Opaque", known.secrets))
    if known.pull_config is not None:
        pull = _secret("kubernetes.io/dockerconfigjson", {".dockerconfigjson": known.pull_config})
        made["pull"] = _finished(server, known, names.pull_secret_name(server), pull)
    if server.spec.storage:
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": server.cluster.spec.storage_class,
            "resources": {"requests": {"storage": container.quantity(server.spec.storage.size)}},
        }
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}
        made["volume"] = _finished(server, known, names.claim_name(server), claim)
    return made


def entrances(server: Server, known: Known) -> dict[str, Manifest]:
    made = {"service": routes.service(server)} | ({"route": routes.route(server)} if names.host(server) else {})
    return {role: _finished(server, known, names.object_name(server), body) for role, body in made.items()}


def deployment(server: Server, known: Known, secret_version: object = None) -> Manifest:
    """A new `secret_version` restarts the pod, which reads its Secret only when it starts."""
    name = names.object_name(server)
    metadata = {
        "labels": {names.INSTANCE_LABEL: name, **names.selector(name)},
        "annotations": {"gpuyard/secret-version": secret_version},
    }
    spec = {
        "replicas": server.request.nodes,
        # A rolling update would wait for ever while the old pod holds the GPU or the volume.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": names.selector(name)},
        "template": {"metadata": metadata, "spec": _pod(server, known)},
    }
    return _finished(server, known, name, {"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec})


def every_object(server: Server, known: Known) -> list[Manifest]:
    return [*supports(server, known).values(), deployment(server, known), *entrances(server, known).values()]


def offline_yaml(server: Server) -> str:
    image, registry = server.image, registry_of(server)
    assert isinstance(image, BuiltImage | PulledImage)
    reference = image.repository if isinstance(image, BuiltImage) else str(image.reference)
    pinned = isinstance(image, PulledImage) and image.reference.digest
    known = Known(
        namespace=server.cluster.spec.namespace,
        image=reference if pinned else f"{reference}@sha256:<known-after-up>",
        secrets=dict.fromkeys(container.secret_names(server), "<secret>"),
        pull_config="<secret>" if registry and not registry.pull_secret else None,
    )
    header = "# Rendered by gpuyard, for reading. Values in <angle brackets> are stand-ins.\n"
    return header + yaml.safe_dump_all(every_object(server, known), sort_keys=False, allow_unicode=True)


def gpu_label_value(server: Server) -> str | None:
    """A model is taken as it is only if it looks like a whole label, such as NVIDIA-A100-SXM4-40GB."""
    model = server.request.gpu_model or ""
    return site_word(server) or (model if "-" in model and " " not in model else None)


def _secret(kind: str, data: Mapping[str, object]) -> Manifest:
    return {"apiVersion": "v1", "kind": "Secret", "type": kind, "stringData": dict(data)}


def _pod(server: Server, known: Known) -> Manifest:
    cluster, has_gpus = server.cluster.spec, bool(server.request.gpus)
    volumes, mounts = _volumes(server)
    registry = registry_of(server)
    own_pull_secret = names.pull_secret_name(server) if known.pull_config is not None else None
    return {
        # A Service called `jupyter` would otherwise set JUPYTER_PORT=tcp://...
        "enableServiceLinks": False,
        "automountServiceAccountToken": False,
        "runtimeClassName": cluster.runtime_class if has_gpus else None,
        "tolerations": [toleration.model_dump() for toleration in cluster.tolerations if has_gpus],
        "nodeSelector": {**cluster.node_selector, cluster.gpu_label: gpu_label_value(server)}
        if server.request.gpu_model
        else cluster.node_selector,
        "securityContext": {"fsGroup": cluster.fs_group, "fsGroupChangePolicy": "OnRootMismatch"}
        if cluster.fs_group is not None
        else None,
        "imagePullSecrets": [{"name": (registry.pull_secret if registry else None) or own_pull_secret}],
        # A shell that is process 1 ignores SIGTERM, and the GPU is held for as long as this.
        "terminationGracePeriodSeconds": 10,
        "containers": [container.container(server, known.image, mounts)],
        "volumes": volumes,
    }


def _volumes(server: Server) -> tuple[list[Manifest], list[Manifest]]:
    # The default /dev/shm of 64 MB kills PyTorch's data loaders.
    limit = container.quantity(server.spec.shm_size) if server.spec.shm_size else None
    volumes: list[Manifest] = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": limit}}]
    mounts: list[Manifest] = [{"name": "shm", "mountPath": "/dev/shm"}]

    def volume_of(source: Manifest) -> str:
        # A pod that lists one claim twice never starts.
        for volume in volumes:
            if source.items() <= volume.items():
                return str(volume["name"])
        volumes.append({"name": f"volume-{len(volumes)}", **source})
        return str(volumes[-1]["name"])

    if server.spec.storage:
        own = volume_of({"persistentVolumeClaim": {"claimName": names.claim_name(server)}})
        mounts.append({"name": own, "mountPath": container.workdir(server)})
    for mount in server.mounts:
        placed = {"mountPath": mount.target, "readOnly": mount.read_only or None}
        if mount.volume.claim:
            name = volume_of({"persistentVolumeClaim": {"claimName": mount.volume.claim}})
            mounts.append({"name": name, **placed, "subPath": mount.subfolder or None})
        else:
            kind = "Directory" if mount.read_only else "DirectoryOrCreate"
            mounts.append({"name": volume_of({"hostPath": {"path": mount.path, "type": kind}}), **placed})
    return volumes, mounts


def _finished(server: Server, known: Known, name: str, body: Manifest) -> Manifest:
    # Pulumi's own waits are slow or blind to the cause, so our Rollout resource does the waiting. A Deployment
    # gets a condition that always holds, since skipAwait would also not wait for its deletion.
    no_wait = ("waitFor", "jsonpath={.metadata.name}") if body["kind"] == "Deployment" else ("skipAwait", "true")
    annotations = {
        f"pulumi.com/{no_wait[0]}": no_wait[1],
        # Takes back a field that was changed in a dashboard.
        "pulumi.com/patchForce": "true",
        **body.get("metadata", {}).get("annotations", {}),
    }
    metadata = {"name": name, "namespace": known.namespace, "labels": names.labels(server), "annotations": annotations}
    head = {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata}
    return dict(_without_blanks(head | body | head))


def _without_blanks(value: Any) -> Any:
    """The API server drops empty maps and lists, and every refresh would show that as a change."""

    def is_blank(item: object) -> bool:
        return item is None or (isinstance(item, dict | list) and not item)

    if isinstance(value, dict):
        cleaned = {key: _without_blanks(item) for key, item in value.items()}
        return {key: item for key, item in cleaned.items() if not is_blank(item)}
    if isinstance(value, list):
        return [item for item in map(_without_blanks, value) if not is_blank(item)]
    return value
