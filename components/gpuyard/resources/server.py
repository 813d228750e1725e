"""The components of a stack file's services and notebooks."""

from typing import ClassVar

import pulumi

from gpuyard.plan.model import Server
from gpuyard.resources.cluster import ClusterResources


class _Server(pulumi.ComponentResource):
    TYPE: ClassVar[str]

    def __init__(self, server: Server, cluster: ClusterResources) -> None:
        # A notebook that becomes a service of the same name has the same objects, and must not delete them.
        other = Service.TYPE if self.TYPE == Notebook.TYPE else Notebook.TYPE
        same_objects = pulumi.ResourceOptions(aliases=[pulumi.Alias(type_=other), *cluster.aliases(server)])
        super().__init__(self.TYPE, server.full_name, None, same_objects)


class Service(_Server):
    TYPE = "gpuyard:index:Service"


class Notebook(_Server):
    TYPE = "gpuyard:index:Notebook"
