"""A job as a script. Each scheduler's template fills in the blocks of job.sh.j2."""

from dataclasses import replace

from gpuyard import kinds
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution.needs import Needs
from gpuyard.execution.tags import run_key
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.model import Job


def tag_of(job: Job, needs: Needs) -> str:
    return needs.tag(run_key(job.identity, job.name, job.on(BatchCluster).dir))


def directive_lines(job: Job, folder: str, tag: str) -> list[str]:
    scheduler = scheduler_of(job.cluster.spec.kind)
    return [f"{scheduler.directive_mark} {option}" for option in scheduler.directives(job, folder, tag)]


def render(job: Job, needs: Needs, folder: str, interactive: bool = False) -> str:
    return str(kinds.load(kinds.FORMAT_1[job.cluster.spec.kind])(job, needs, folder, interactive))


def one_task(job: Job, run: str, within_a_run: bool) -> Job:
    """The job's image, variables and mounts around another command, on one node."""
    alone = {"launch": "per-node", "array": None, "sweep": dict[str, str](), "requeue": None, "mail": None, "after": ()}
    shared = {"scratch": None, "setup": None, "teardown": None} if within_a_run else {}
    spec = job.spec.model_copy(update={**alone, **shared, "run": run, "args": None})
    return replace(job, spec=spec, request=replace(job.request, nodes=1))
