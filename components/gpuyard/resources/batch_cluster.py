"""A cluster with a login node and shared storage."""

from typing import Any

import pulumi

from gpuyard.plan.model import Identity
from gpuyard.provider.schema import FileInputs, FileState, FolderInputs, FolderState
from gpuyard.resources.plugin import PluginResource, Provider
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


class BatchCluster:
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        self.name = cluster.name
        self.provider = Provider(cluster.name, ssh=cluster.spec.ssh)
        inputs = {"host": cluster.spec.ssh, "dir": cluster.spec.dir}
        options = pulumi.ResourceOptions(provider=self.provider)
        folder = PluginResource(cluster.name, (FolderInputs, FolderState), inputs, options)
        self.folder: pulumi.Output[str] = folder.output("path")
        # With the host among its inputs, a file is written again when the address changes.
        self._place = {"host": cluster.spec.ssh, "folder": self.folder, "stack": str(identity)}

    def file(self, path: str, content: pulumi.Input[str], opts: pulumi.ResourceOptions, **more: Any) -> PluginResource:
        inputs = self._place | {"path": path, "content": content} | more
        return PluginResource(
            path, (FileInputs, FileState), inputs, opts.merge(pulumi.ResourceOptions(provider=self.provider))
        )
