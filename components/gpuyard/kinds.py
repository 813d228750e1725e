"""The one registry of all that varies. It holds names only, so that a command imports no more than it uses."""

import threading
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple


class KindEntry(NamedTuple):
    """Where a kind's classes are, below `gpuyard`. Its cluster model declares its capabilities."""

    cluster: str
    backend: str
    scheduler: str | None = None
    runtime: str | None = None
    """The runtime of a cluster that names none."""
    without_image: str | None = None
    """The runtime of a workload that has no image, where that is another."""


class RuntimeEntry(NamedTuple):
    runtime: str
    only_under: tuple[str, ...] = ()
    """The schedulers that it works with, where that is not all of them."""


def _batch(cluster: str, scheduler: str) -> KindEntry:
    runtimes = ("runtimes.apptainer.runtime.SifRuntime", "runtimes.node.runtime.Node")
    return KindEntry(cluster, "backends.batch.backend.Batch", scheduler, *runtimes)


def _hosts(cluster: str, runtime: str = "runtimes.processes.runtime.Processes") -> KindEntry:
    return KindEntry(f"backends.hosts.cluster.{cluster}", "backends.hosts.backend.Hosts", runtime=runtime)


# `init` and `discover` take the first that fits: Slurm can come with PBS's commands, and a login node with Podman.
KINDS = {
    "slurm": _batch("schedulers.slurm.cluster.SlurmCluster", "schedulers.slurm.scheduler.Slurm"),
    "pbs": _batch("schedulers.pbs.cluster.PbsCluster", "schedulers.pbs.scheduler.Pbs"),
    "kubernetes": KindEntry("backends.kubernetes.cluster.KubernetesCluster", "backends.kubernetes.backend.Kubernetes"),
    "podman": _hosts("PodmanCluster", "runtimes.podman.runtime.Podman"),
    "ssh": _hosts("WorkstationsCluster"),
    "local": _hosts("LocalCluster"),
}
THIS_MACHINE = "local"
# A batch cluster's `runtime` names one of these.
RUNTIMES = {
    "apptainer": RuntimeEntry("runtimes.apptainer.runtime.Apptainer"),
    "singularity": RuntimeEntry("runtimes.apptainer.runtime.Singularity"),
    "podman-hpc": RuntimeEntry("runtimes.podman_hpc.runtime.PodmanHpc", only_under=("slurm",)),
}
ARTIFACTS = {
    "code": "artifacts.code.artifact.Code",
    "secrets": "artifacts.secrets.artifact.SecretsFile",
    "sif": "artifacts.sif.artifact.Sif",
    "venv": "artifacts.venv.artifact.Venv",
    "environment": "artifacts.environment.artifact.EnvironmentArtifact",
    "data": "artifacts.data.artifact.DataLink",
    "host_image": "artifacts.host_image.artifact.HostImage",
    "migrated_image": "artifacts.migrated_image.artifact.MigratedImage",
}
LIFECYCLES = {
    "gpuyard:storage:Folder": "lifecycles.folder.Folder",
    "gpuyard:storage:File": "lifecycles.file.File",
    "gpuyard:storage:Sif": "artifacts.sif.lifecycle.SifLifecycle",
    "gpuyard:storage:Venv": "artifacts.venv.lifecycle.VenvLifecycle",
    "gpuyard:storage:Environment": "artifacts.environment.lifecycle.EnvironmentLifecycle",
    "gpuyard:storage:Code": "artifacts.code.snapshot.Snapshot",
    "gpuyard:storage:LiveCode": "artifacts.code.live.LiveCode",
    "gpuyard:storage:Data": "artifacts.data.lifecycle.DataInAFolder",
    "gpuyard:data:Pin": "artifacts.data.lifecycle.Pin",
    "gpuyard:kubernetes:Data": "backends.kubernetes.data_lifecycle.DataInAVolume",
    "gpuyard:storage:Tidy": "lifecycles.artifact.Tidy",
    "gpuyard:podman:Machine": "backends.hosts.machine_lifecycle.MachineLifecycle",
    "gpuyard:podman:Image": "artifacts.host_image.lifecycle.HostImageLifecycle",
    "gpuyard:podman:MigratedImage": "artifacts.migrated_image.lifecycle.MigratedImageLifecycle",
    "gpuyard:podman:Container": "backends.hosts.container_lifecycle.ContainerLifecycle",
    "gpuyard:batch:Run": "lifecycles.submission.Run",
    "gpuyard:registry:Image": "artifacts.registry_image.lifecycle.RegistryImage",
    "gpuyard:registry:Digest": "artifacts.registry_image.lifecycle.Digest",
    "gpuyard:index:Token": "lifecycles.token.Token",
    "gpuyard:kubernetes:ApiServer": "backends.kubernetes.lifecycles.ApiServer",
    "gpuyard:kubernetes:Rollout": "backends.kubernetes.lifecycles.Rollout",
    "gpuyard:kubernetes:Guard": "backends.kubernetes.lifecycles.Guard",
    "gpuyard:kubernetes:Run": "backends.kubernetes.lifecycles.Run",
    "gpuyard:kubernetes:Code": "backends.kubernetes.code_lifecycles.Code",
    "gpuyard:kubernetes:Tidy": "backends.kubernetes.code_lifecycles.Tidy",
}

importing = threading.RLock()
"""The plugin holds this for every late import, since threads that import in different orders can deadlock."""


@cache
def load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    with importing:
        return getattr(import_module(f"gpuyard.{module}"), name)


def folder_of(path: str) -> Path:
    """The folder of a class that the registry names, which is found without importing it."""
    return Path(__file__).parent.joinpath(*path.split(".")[:-2])
