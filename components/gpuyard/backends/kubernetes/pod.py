"""What the pods of servers and of jobs share: the choice of node, the pull secret and the volumes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from gpuyard.backends.kubernetes import code, container, data, names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Known, Manifest, registry_of
from gpuyard.backends.kubernetes.quantities import quantity
from gpuyard.plan.data import IN_A_CONTAINER
from gpuyard.plan.gpu_models import word_for
from gpuyard.plan.gpu_types import site_word
from gpuyard.plan.model import AnyWorkload
from gpuyard.sites.gpu_tables import gpus_named

OWN_FOLDER = "/gpuyard"
GRACE_S = 10


@dataclass(frozen=True)
class Attached:
    source: Manifest
    target: str | None
    subfolder: str = ""
    read_only: bool = False


def claimed(claim: str) -> Manifest:
    return {"persistentVolumeClaim": {"claimName": claim}}


def gpu_label_value(workload: AnyWorkload) -> str | None:
    """A model is taken as it is only if it looks like a whole label, such as NVIDIA-A100-SXM4-40GB."""
    model = workload.request.gpu_model or ""
    cluster = workload.on(KubernetesCluster)
    if "-" not in model or " " in model or model in cluster.gpu_types:
        return site_word(workload)
    labels = tuple(label for gpu in gpus_named(model) for label in gpu.labels)
    if model.startswith(labels):
        return model
    # Some nodes' labels lack the maker's name, but none is as short as V100-32GB.
    may_be_one = (not labels or f"NVIDIA-{model}".startswith(labels)) and not word_for(model, cluster.gpu_resources)
    return site_word(workload) or (model if may_be_one else None)


def spec(
    workload: AnyWorkload, known: Known, main: Manifest, own: Sequence[Attached], preparation: str | None
) -> Manifest:
    """`preparation` is the script of an init container, which has the same variables and volumes."""
    cluster, has_gpus = workload.on(KubernetesCluster), bool(workload.request.gpus)
    volumes, mounts = _volumes(workload, known, own)
    is_staging = [mount["mountPath"].startswith(data.STAGED) for mount in mounts]
    main = main | {"volumeMounts": [mount for mount, staging in zip(mounts, is_staging, strict=True) if not staging]}
    first = [_stager(workload, main, list(compress(mounts, is_staging)))] if any(is_staging) else []
    first += [_init_container(workload, main, preparation)] if preparation else []
    registry, keys = registry_of(workload), workload.spec
    main |= {"envFrom": [{"secretRef": {"name": name}} for name in keys.env_from]} if keys.env_from else {}
    by_model = (
        {cluster.gpu_label: gpu_label_value(workload)}
        if workload.request.gpu_model and gpu_label_value(workload)
        else {}
    )
    own_pull_secret = names.pull_secret_name(workload) if known.pull_config is not None else None
    made = {
        # A Service called `jupyter` would otherwise set JUPYTER_PORT=tcp://...
        "enableServiceLinks": False,
        "automountServiceAccountToken": bool(keys.service_account),
        "runtimeClassName": cluster.runtime_class if has_gpus else None,
        "tolerations": [toleration.model_dump() for toleration in (*cluster.tolerations * has_gpus, *keys.tolerations)],
        "nodeSelector": {**cluster.node_selector, **keys.node_selector, **by_model},
        "securityContext": {"fsGroup": cluster.fs_group, "fsGroupChangePolicy": "OnRootMismatch"}
        if cluster.fs_group is not None
        else None,
        "imagePullSecrets": [{"name": (registry.pull_secret if registry else None) or own_pull_secret}],
        # A shell that is process 1 ignores SIGTERM, and the GPU is held for as long as this.
        "terminationGracePeriodSeconds": GRACE_S,
        "initContainers": first or None,
        "containers": [main],
        "volumes": volumes,
    }
    # The first release hashed this mapping, so what it lacked is there only if it is set.
    later = {"priorityClassName": keys.priority_class, "serviceAccountName": keys.service_account}
    return made | {name: value for name, value in later.items() if value}


def metadata(workload: AnyWorkload, labels: Mapping[str, str], annotations: Mapping[str, object]) -> Manifest:
    every = {**workload.spec.annotations, **annotations}
    return {"labels": {**workload.spec.labels, **labels}} | ({"annotations": every} if every else {})


def _init_container(workload: AnyWorkload, main: Mapping[str, object], script: str) -> Manifest:
    return {key: main[key] for key in ("env", "resources", "volumeMounts")} | {
        "name": "prepare",
        "image": workload.on(KubernetesCluster).helper_image or main["image"],
        "command": ["/bin/sh", "-ec", container.literal(script)],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _stager(workload: AnyWorkload, main: Mapping[str, object], mounts: list[Manifest]) -> Manifest:
    """This copies data with `stage: node` to the node's disk. Its folders are writable, so that they can be removed."""
    copy = f"""cd {data.STAGED}
for n in from/*; do cp -R "$n/." "to/${{n#*/}}"; done
find to -mindepth 2 -type d -exec chmod u+w {{}} +"""
    return _init_container(workload, main, copy) | {"name": "stage", "env": [container.NO_GPUS], "volumeMounts": mounts}


def _data(workload: AnyWorkload, known: Known) -> Iterator[Attached]:
    home = data.home_of(workload.on(KubernetesCluster), workload.identity)
    for number, (each, link) in enumerate(zip(workload.data, known.data, strict=False)):
        stored = Attached(claimed(home.claim), f"{IN_A_CONTAINER}/{each.place}", f"{home.folder}{link}/files", True)
        if each.spec.stage:
            disk: Manifest = {"name": f"staged-{number}", "emptyDir": {}}
            yield replace(stored, target=f"{data.STAGED}/from/{number}")
            yield Attached(disk, f"{data.STAGED}/to/{number}")
            stored = replace(stored, source=disk, subfolder="")
        yield stored


def _volumes(workload: AnyWorkload, known: Known, own: Sequence[Attached]) -> tuple[list[Manifest], list[Manifest]]:
    # The default /dev/shm of 64 MB kills PyTorch's data loaders.
    limit = quantity(workload.spec.shm_size) if workload.spec.shm_size else None
    volumes: list[Manifest] = [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": limit}}]
    mounts: list[Manifest] = [{"name": "shm", "mountPath": "/dev/shm"}]
    attached = [Attached({"emptyDir": {}}, OWN_FOLDER)] if known.code or workload.request.kind == "job" else []
    attached += [Attached({"configMap": {"name": known.code}}, code.PACKED)] if known.code else []
    if known.code and known.code_is_large:
        home = data.home_of(workload.on(KubernetesCluster), workload.identity)
        attached.append(
            Attached(claimed(home.claim), code.PIECES, code.pieces_folder(home.folder, workload.identity), True)
        )
    attached += [*own, *_data(workload, known)] if workload.data else own
    for name, folder in workload.spec.secret_files.items():
        attached.append(Attached({"secret": {"secretName": name}}, folder, read_only=True))
    for mount in workload.mounts:
        if mount.volume.claim:
            attached.append(Attached(claimed(mount.volume.claim), mount.target, mount.subfolder, mount.read_only))
        else:
            source = {"path": mount.path, "type": "Directory" if mount.read_only else "DirectoryOrCreate"}
            attached.append(Attached({"hostPath": source}, mount.target, read_only=mount.read_only))
    for each in attached:
        # A pod that lists one claim twice never starts.
        volume = next((volume for volume in volumes if _is_of(volume, each.source)), None)
        if volume is None:
            volumes.append(volume := {"name": f"volume-{len(volumes)}", **each.source})
        options = {"readOnly": each.read_only or None, "subPath": each.subfolder or None}
        mounts.append({"name": volume["name"], "mountPath": each.target, **options})
    return volumes, mounts


def _is_of(volume: Manifest, source: Manifest) -> bool:
    return source.items() <= volume.items() and ("name" in source or not volume["name"].startswith("staged-"))
