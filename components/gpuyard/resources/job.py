"""The component of a stack file's job."""

import pulumi

from gpuyard.plan import model
from gpuyard.resources.cluster import ClusterResources


class Job(pulumi.ComponentResource):
    """A notebook under a scheduler is one too."""

    TYPE = "gpuyard:index:Job"

    def __init__(self, job: model.Job, cluster: ClusterResources) -> None:
        super().__init__(self.TYPE, job.full_name, None, pulumi.ResourceOptions(aliases=cluster.aliases(job)))
