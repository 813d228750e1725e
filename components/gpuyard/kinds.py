"""The lifecycle of each type of resource. Pulumi starts the plugin often, so each is imported at its first use."""

import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuyard.interfaces.lifecycle import Lifecycle

LIFECYCLES = {
    "gpuyard:storage:Folder": "lifecycles.folder.Folder",
    "gpuyard:storage:File": "lifecycles.file.File",
    "gpuyard:storage:Sif": "artifacts.sif.lifecycle.Sif",
    "gpuyard:storage:Venv": "artifacts.venv.lifecycle.Venv",
    "gpuyard:storage:Code": "artifacts.code.snapshot.Code",
    "gpuyard:storage:LiveCode": "artifacts.code.live.LiveCode",
    "gpuyard:storage:Tidy": "lifecycles.artifact.Tidy",
    "gpuyard:podman:Machine": "backends.hosts.machine_lifecycle.Machine",
    "gpuyard:podman:Image": "artifacts.host_image.lifecycle.HostImage",
    "gpuyard:podman:MigratedImage": "artifacts.migrated_image.lifecycle.MigratedImage",
    "gpuyard:podman:Container": "backends.hosts.container_lifecycle.Container",
    "gpuyard:batch:Run": "lifecycles.run.Run",
    "gpuyard:registry:Image": "artifacts.registry_image.lifecycle.Image",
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
"""For every late import: threads that import a package's modules in different orders can deadlock."""


def lifecycle_of(token: str) -> "type[Lifecycle[Any, Any]]":
    module, _, name = LIFECYCLES[token].rpartition(".")
    with importing:
        kind: type[Lifecycle[Any, Any]] = getattr(import_module(f"gpuyard.{module}"), name)
    return kind
