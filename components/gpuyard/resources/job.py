"""The Job component."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import pulumi

from gpuyard.backends.batch import layout, script
from gpuyard.plan import model
from gpuyard.plan.artifacts import run_key
from gpuyard.plan.build_inputs import short_hash
from gpuyard.provider.schema import RunInputs, RunState
from gpuyard.resources.batch_cluster import BatchCluster


class Job(pulumi.ComponentResource):
    """A job script on a cluster with all that it needs, ready to be submitted. A notebook there is one too."""

    TYPE = "gpuyard:index:Job"

    def __init__(
        self,
        job: model.Job,
        cluster: BatchCluster,
        secrets: Mapping[str, str],
        parents: Sequence["Job"] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        """`parents` are the components of its `after`."""
        super().__init__(self.TYPE, job.name, None, opts)
        needs = cluster.artifacts.of(job)
        first = cluster.provide(job, needs)
        if needs.secrets:
            values = pulumi.Output.secret(script.secrets_file({name: secrets[name] for name in job.spec.secrets}))
            first.append(cluster.file(needs.secrets.path, values, self, private=True))
        text = cluster.folder.apply(lambda folder: script.render(job, needs, folder))
        request = {key: value for key, value in asdict(job.request).items() if value is not None}
        self.file = cluster.file(layout.script(job.name), text, self, first, cluster=cluster.name, request=request)
        self.script: pulumi.Output[str] = pulumi.Output.concat(cluster.folder, "/", layout.script(job.name))
        """The script's full path on the cluster."""
        self.run_id: pulumi.Output[str] | None = None
        """The run that `up` submitted."""
        if job.spec.submit == "on-change":
            # A new run of a parent is a change too.
            inputs = {
                "folder": cluster.folder,
                "job": job.name,
                "version": pulumi.Output.all(text, *(p.run_id for p in parents if p.run_id is not None)).apply(
                    short_hash
                ),
                "after": {name: run_key(job.identity, name, job.cluster.spec.dir) for name in job.spec.after},
            }
            self.run_id = cluster.declare(job.name, (RunInputs, RunState), inputs, self, [self.file]).output("run")
        self.register_outputs({})
