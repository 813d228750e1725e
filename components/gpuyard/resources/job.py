"""The Job component."""

from collections.abc import Mapping
from dataclasses import asdict

import pulumi

from gpuyard.backends.batch import layout
from gpuyard.backends.batch.script import secrets_file
from gpuyard.backends.slurm import script
from gpuyard.plan import model
from gpuyard.resources.batch_cluster import BatchCluster


class Job(pulumi.ComponentResource):
    """A job script on a cluster, ready to be submitted."""

    TYPE = "gpuyard:index:Job"

    def __init__(
        self,
        job: model.Job,
        cluster: BatchCluster,
        secrets: Mapping[str, str],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(self.TYPE, job.name, None, opts)
        needs = []
        if job.spec.secrets:
            text = pulumi.Output.secret(secrets_file({name: secrets[name] for name in job.spec.secrets}))
            needs.append(
                cluster.file(layout.secrets(job.name), text, pulumi.ResourceOptions(parent=self), private=True)
            )
        cluster.file(
            layout.script(job.name),
            cluster.folder.apply(lambda folder: script.render(job, folder)),
            pulumi.ResourceOptions(parent=self, depends_on=needs),
            cluster=cluster.name,
            request={key: value for key, value in asdict(job.request).items() if value is not None},
        )
        self.script: pulumi.Output[str] = pulumi.Output.concat(cluster.folder, "/", layout.script(job.name))
        """The script's full path on the cluster."""
        self.register_outputs({})
