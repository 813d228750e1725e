"""The lifecycle of each type of resource. Pulumi starts the plugin often, so each is imported at its first use."""

import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuyard.provider.lifecycle import Lifecycle

LIFECYCLES = {
    "gpuyard:storage:Folder": "folder.Folder",
    "gpuyard:storage:File": "file.File",
    "gpuyard:storage:Sif": "sif.Sif",
    "gpuyard:storage:Venv": "venv.Venv",
    "gpuyard:storage:Code": "code.Code",
    "gpuyard:storage:LiveCode": "live_code.LiveCode",
    "gpuyard:storage:Tidy": "artifact.Tidy",
    "gpuyard:podman:Machine": "machine.Machine",
    "gpuyard:podman:Image": "host_image.HostImage",
    "gpuyard:podman:MigratedImage": "migrated_image.MigratedImage",
    "gpuyard:podman:Container": "container.Container",
    "gpuyard:batch:Run": "run.Run",
    "gpuyard:registry:Image": "image.Image",
    "gpuyard:registry:Digest": "image.Digest",
    "gpuyard:index:Token": "token.Token",
    "gpuyard:kubernetes:ApiServer": "kubernetes.ApiServer",
    "gpuyard:kubernetes:Rollout": "kubernetes.Rollout",
    "gpuyard:kubernetes:Guard": "kubernetes.Guard",
    "gpuyard:kubernetes:Run": "kubernetes.Run",
    "gpuyard:kubernetes:Code": "kubernetes_code.Code",
    "gpuyard:kubernetes:Tidy": "kubernetes_code.Tidy",
}
importing = threading.RLock()
"""For every late import: threads that import a package's modules in different orders can deadlock."""


def lifecycle_of(token: str) -> "type[Lifecycle[Any, Any]]":
    module, _, name = LIFECYCLES[token].partition(".")
    with importing:
        kind: type[Lifecycle[Any, Any]] = getattr(import_module(f"gpuyard.provider.{module}"), name)
    return kind
