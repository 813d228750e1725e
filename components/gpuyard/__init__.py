"""GPU work on shared clusters. The names in `__all__` are the public Python API: see docs/python.md."""

from typing import TYPE_CHECKING

__all__ = [
    "Cluster",
    "ClusterKeys",
    "Data",
    "DataKeys",
    "Image",
    "ImageKeys",
    "Job",
    "JobKeys",
    "Notebook",
    "NotebookKeys",
    "Registry",
    "Service",
    "ServiceKeys",
    "stack",
]

if TYPE_CHECKING:
    from gpuyard.api.block import stack
    from gpuyard.api.components import Cluster, Data, Image, Job, Notebook, Registry, Service
    from gpuyard.api.keys import ClusterKeys, DataKeys, ImageKeys, JobKeys, NotebookKeys, ServiceKeys
else:
    # The imports are late, since the commands must start without Pulumi. A type checker that saw this function would
    # accept any name.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'gpuyard' has no attribute {name!r}")
        from gpuyard.api import block, components, keys

        return getattr(block if name == "stack" else keys if name.endswith("Keys") else components, name)

    def __dir__():
        return sorted({*globals(), *__all__})
