"""A short run of a job's real command, which the real run comes after."""

from dataclasses import replace

from gpuyard import shell
from gpuyard.execution import guard, in_container
from gpuyard.execution.script import own_part
from gpuyard.execution.settings import has_points
from gpuyard.findings import GpuyardError
from gpuyard.plan.arguments import with_only
from gpuyard.plan.model import Job
from gpuyard.plan.requests import tasks_per_node

VARIABLE = "GPUYARD_REHEARSAL"
GRACE_S = 120
"""A rehearsal asks for this much more time than its command gets."""


def cut_short(job: Job, seconds: int) -> Job:
    """Returns one point of the job, which succeeds if its command is still running after that time."""
    if not (job.spec.run or job.script):
        raise GpuyardError(f"{job.subject} has no shell that could end a rehearsal.", "Write `run` in place of `args`.")
    tasks = 1 if job.script or job.spec.launch == "plain" else job.request.nodes * tasks_per_node(job)
    timer = ["sh", "-c", own_part("rehearse"), "gpuyard", str(seconds), str(tasks)]
    job = replace(with_only(job, [0]) if has_points(job) else job, has_followers=True)
    if not job.spec.run:
        return replace(job, one_run=replace(job.one_run, around_script=timer))
    whole = "\n".join([*guard.preparation(job), in_container.runnable(job.spec.run, guard.guarded)])
    run = f'{shell.join(timer)} "$(command -v bash || echo sh)" -ec {shell.quote(whole)}'
    own = replace(job.one_run, written_command=job.one_run.written_command or job.spec.run)
    return replace(job, spec=job.spec.model_copy(update={"run": run}), one_run=own)


def after_its_rehearsal(job: Job) -> Job:
    if job.spec.even_if_failed:
        raise GpuyardError(
            f"With `even_if_failed`, {job.subject} would start after a failed rehearsal too.", "Drop one."
        )
    return replace(job, spec=job.spec.model_copy(update={"after": (*job.spec.after, job.name)}))
