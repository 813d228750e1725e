"""The resources of a job on Kubernetes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pulumi

from gpuyard.backends.kubernetes import format_1, job_container, job_manifests, names
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.conforming import fit
from gpuyard.backends.kubernetes.resources.workload import WorkloadObjects
from gpuyard.backends.kubernetes.turns import ceilings_for
from gpuyard.execution.declaration import declaration_of
from gpuyard.plan.model import Job
from gpuyard.provider import schema
from gpuyard.resources.cluster import DeclaredJob, versions
from gpuyard.resources.data import stored_with

if TYPE_CHECKING:
    from gpuyard.backends.kubernetes.resources.cluster import KubernetesResources


def declare_job(
    job: Job, cluster: "KubernetesResources", parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]
) -> DeclaredJob:
    objects, name = WorkloadObjects(job, cluster, parent), names.object_name(job)
    annotations = job_manifests.versions_of(job, cluster.shared.artifacts)
    version = annotations[job_manifests.VERSION_ANNOTATION]
    volume = [cluster.results(job)] if job_container.uses_results_volume(job) else []
    objects.declare(job_manifests.supports(job, objects.known))
    objects.declare(
        {"main": fit(job_manifests.cron_job(job, objects.known, annotations), cluster.seen.demands)}, volume
    )
    cluster.users_of_code.append(objects.own(schema.GuardInputs, {"instance": name}))
    if job.spec.submit != "on-change":
        return DeclaredJob(None, None)
    former = format_1.job_version(job, cluster.shared.artifacts.of_format_1)
    made = stored_with(declaration_of(job, cluster.shared.artifacts), objects.data)
    inputs = {
        "job": job.name,
        "cron_job": name,
        "declaration": made,
        "ceilings": ceilings_for(job.on(KubernetesCluster), job.spec.waive),
        **versions(version, former, objects.image, *parent_runs),
    }
    return DeclaredJob(None, objects.own(schema.KubernetesRunInputs, inputs).output("run"))
