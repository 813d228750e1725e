"""The request of the job that builds a SIF, at sites whose login nodes are too small for that."""

from dataclasses import replace

from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.backends.batch.script import directive_lines
from gpuyard.execution.tags import make_tag
from gpuyard.interfaces.artifact import Artifact
from gpuyard.plan.model import Job, Request
from gpuyard.plan.requests import complete
from gpuyard.spec import workloads


def describe(job: Job, sif: Artifact, folder: str) -> dict[str, str]:
    """Returns the build job's directives and scratch folder. `job` needs the SIF, and its account is charged."""
    cluster = job.on(BatchCluster)
    size = cluster.sif
    request = Request(
        "job", 1, cluster.min_gpus, None, size.cpus, size.memory, size.time, size.queue, job.request.account
    )
    spec = workloads.JobSpec.model_construct(image="", scratch=size.scratch)
    build = replace(job, name=f"build-{sif.id}", spec=spec, request=complete(request, cluster), notebook=None)
    directives = directive_lines(build, folder, make_tag(sif.id))
    # The job removes its scratch folder, so that must not be the one that the site made.
    scratch = cluster.scratch.folder(sif.id) + ("/build" if cluster.scratch.variable else "")
    return {"directives": "\n".join(directives), "scratch": scratch}
