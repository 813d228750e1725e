"""The Service and Notebook components."""

from typing import ClassVar

import pulumi

from gpuyard.plan.model import Server
from gpuyard.resources.cluster import ClusterResources


class _Server(pulumi.ComponentResource):
    TYPE: ClassVar[str]

    def __init__(self, server: Server, cluster: ClusterResources, opts: pulumi.ResourceOptions | None = None) -> None:
        # A notebook that becomes a service of the same name has the same objects, and must not delete them.
        other = Service.TYPE if self.TYPE == Notebook.TYPE else Notebook.TYPE
        same_objects = pulumi.ResourceOptions(aliases=[pulumi.Alias(type_=other), *cluster.aliases(server)])
        super().__init__(self.TYPE, server.full_name, None, same_objects.merge(opts or pulumi.ResourceOptions()))
        self.url: pulumi.Input[str] | None = cluster.server(server, self)
        """Without the token. None if it is reached only through `gpuyard open`."""
        self.register_outputs({})


class Service(_Server):
    """A long-running server."""

    TYPE = "gpuyard:index:Service"


class Notebook(_Server):
    """JupyterLab, with a token and a volume of its own."""

    TYPE = "gpuyard:index:Notebook"
