"""The Job component."""

from collections.abc import Sequence

import pulumi

from gpuyard.plan import model
from gpuyard.resources.cluster import ClusterResources


class Job(pulumi.ComponentResource):
    """A job on a cluster with all that it needs, ready to be submitted. A notebook under a scheduler is one too."""

    TYPE = "gpuyard:index:Job"

    def __init__(
        self,
        job: model.Job,
        cluster: ClusterResources,
        parents: Sequence["Job"] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        """`parents` are the components of its `after`."""
        super().__init__(
            self.TYPE,
            job.full_name,
            None,
            pulumi.ResourceOptions(aliases=cluster.aliases(job)).merge(opts or pulumi.ResourceOptions()),
        )
        declared = cluster.job(job, self, [parent.run_id for parent in parents if parent.run_id is not None])
        self.script: pulumi.Output[str] | None = declared.script
        """The script's full path on the cluster or its first host. None on Kubernetes."""
        self.run_id: pulumi.Output[str] | None = declared.run_id
        """The run that `up` submitted."""
        self.register_outputs({})
