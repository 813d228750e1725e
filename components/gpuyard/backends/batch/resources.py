"""The Pulumi resources of a cluster with a login node and shared storage."""

import json
from collections.abc import Sequence
from functools import cached_property

import pulumi

from gpuyard.backends.batch import format_1, script
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution import layout
from gpuyard.execution.tags import run_key
from gpuyard.execution.version import declared_version
from gpuyard.plan.model import Job
from gpuyard.provider import schema
from gpuyard.resources.cluster import ClusterResources, DeclaredJob, versions
from gpuyard.resources.folder import Folder
from gpuyard.resources.plugin import Provider
from gpuyard.resources.secrets import as_secret_file


class BatchResources(ClusterResources):
    @cached_property
    def folder(self) -> Folder:
        spec, registries = self.spec.as_a(BatchCluster), self.shared.registries
        keys = json.dumps(spec.provider_keys())
        logins = registries.setting() if registries.access else None
        provider = Provider(self.name, kind=spec.kind, batch=keys, registries=logins)
        inputs = {"host": spec.ssh, "dir": spec.dir, "roomier_dir": spec.roomier_dir}
        return Folder(self.name, self.shared, provider, schema.FolderInputs, inputs)

    def job(self, job: Job, parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]) -> DeclaredJob:
        folder, needs, written = self.folder, self.shared.artifacts.of(job), job.on(BatchCluster).dir
        text = folder.path.apply(lambda path: script.render(job, needs, path))
        secrets = as_secret_file(job.secret_values(self.shared.secrets)) if needs.secrets else ""
        file, run = folder.script(job, text, secrets, parent), None
        if job.spec.submit == "on-change":
            first_needs = self.shared.artifacts.of_format_1.of(job)
            former = folder.path.apply(lambda path: format_1.render(job, first_needs, path))
            inputs = {
                "folder": folder.path,
                "job": job.name,
                "stack": str(job.identity),
                "declaration": folder.declaration(job),
                "key": run_key(job.identity, job.name, written),
                "after": {name: run_key(job.identity, name, written) for name in job.spec.after},
                **versions(declared_version(job, self.shared.artifacts), former, *parent_runs),
            }
            run = folder.declare(job.full_name, schema.RunInputs, inputs, parent, [file]).output("run")
        return DeclaredJob(folder.path.apply(lambda path: f"{path}/{layout.script(job.name)}"), run)

    def finish(self) -> None:
        self.folder.tidy()
