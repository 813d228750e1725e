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
    """Its directives and its scratch folder. `job` is one that needs the SIF, and pays for it."""
    cluster = job.on(BatchCluster)
    size = cluster.sif
    asked = Request(
        "job", 1, cluster.min_gpus, None, size.cpus, size.memory, size.time, size.queue, job.request.account
    )
    spec = workloads.JobSpec.model_construct(image="", scratch=size.scratch)
    build = replace(job, name=f"build-{sif.id}", spec=spec, request=complete(asked, cluster), notebook=None)
    directives = directive_lines(build, folder, make_tag(sif.id))
    # The job removes it, which it may not do to a folder that the site made.
    scratch = cluster.scratch.folder(sif.id) + ("/build" if cluster.scratch.variable else "")
    return {"directives": "\n".join(directives), "scratch": scratch}
