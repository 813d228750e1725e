"""A batch job's script as the first release rendered it."""

from dataclasses import replace

from gpuyard import shell
from gpuyard.backends.batch import command, script
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution.in_container import JUPYTER_LAUNCHER
from gpuyard.execution.needs import Needs
from gpuyard.format_1 import could_declare, filled, with_first_programs
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.directives import passed_through
from gpuyard.plan.model import Job
from gpuyard.plan.requests import tasks_per_node
from gpuyard.plan.sweeps import axes


def render(job: Job, needs: Needs, folder: str) -> str:
    if not could_declare(job):
        return ""
    cluster, tag = job.on(BatchCluster), script.tag_of(job, needs)
    location = needs.image_location(job)
    return filled(
        f"{cluster.kind}.sh.j2",
        job=job,
        # The templates take an image for podman-hpc's.
        needs=replace(needs, image=None) if cluster.runs_sifs else needs,
        folder=folder,
        tag=tag,
        interactive=False,
        directives=_directives(job, folder, tag),
        preamble=cluster.runtime_preamble(job.spec.modules, cluster.queue_or_cluster(job.request.queue).modules),
        image=shell.path(location) if cluster.runs_sifs else location,
        scratch=cluster.scratch.folder("${GPUYARD_LIVE##*/}"),
        command=_command(job, needs),
        axes=axes(job.spec),
        is_array=bool(job.spec.array or job.spec.sweep),
        per_gpu=job.spec.launch == "per-gpu",
        tasks_per_node=tasks_per_node(job),
        many_tasks=job.request.nodes * tasks_per_node(job) > 1,
        cpus_per_task=scheduler_of(cluster.kind).script_values(job).get("cpus_per_task"),
    )


def _directives(job: Job, folder: str, tag: str) -> list[str]:
    """The first release appended to a log only with `requeue`, or where a directive said so."""
    own = passed_through(job).get("open-mode")
    lines = script.lines_without_extras(job, folder, tag)
    return lines if job.spec.requeue or own else [line for line in lines if not line.endswith("--open-mode=append")]


def _command(job: Job, needs: Needs) -> str:
    lines, point = list(command.environment(job, needs)), list[str]()
    for axis in axes(job.spec):
        choices = (f"    {n}) export {axis.name}={shell.quote(value)} ;;" for n, value in enumerate(axis.values))
        point += [f"case $((GPUYARD_POINT / {axis.stride} % {len(axis.values)})) in", *choices, "esac"]
    first = 1 if needs.secrets else 0
    return "\n".join(
        [*lines[:first], *point, *lines[first:], with_first_programs(str(command.start(job)), JUPYTER_LAUNCHER)]
    )
