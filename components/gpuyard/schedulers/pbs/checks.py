"""What PBS would refuse or misread. Through a routing queue, it would do so without a word."""

import re
from collections.abc import Iterator

from gpuyard.findings import Finding
from gpuyard.plan import directives
from gpuyard.plan.model import Job, Plan
from gpuyard.schedulers.pbs.cluster import PbsCluster, bare_name

_KEY_OF = {
    "A": "account",
    "J": "array",
    "q": "queue",
    "mem": "memory",
    "ncpus": "cpus",
    "ngpus": "gpus",
    "nodes": "nodes",
    "select": "nodes",
    "walltime": "time",
}
_SIZED = re.compile(r"(?i)gpu_mem|pmem|jobfs|scratch_(local|ssd|shared)")
_SET_BY_US = ("N", "o", "e", "j", "k", "v", "I")


def check(plan: Plan) -> Iterator[Finding]:
    for name, value, origin in directives.written(plan, PbsCluster):
        if fix := _fix_for(bare_name(name), value):
            yield origin.error("reserved-directive", f"`{name}` can't be set that way through `directives`.", fix)
    restarting = {job.name for job in plan.jobs if job.spec.requeue}
    for job in plan.jobs_on(PbsCluster):
        for key, cause, fix in (*(() if job.script else _of_the_request(job)), *_of_restarts(job, restarting)):
            yield job.origin.at(key).error("unsupported", f"{job.subject}: {cause}", fix)


def _fix_for(name: str, value: str) -> str | None:
    # An option's letter has a case, and a resource's name has none.
    if key := _KEY_OF.get(name.lower() if len(name) > 1 else name):
        return f"Use the key `{key}`, which the site's rules can check."
    if name == "l":
        return "Write each resource as a directive of its own, like `gpu_cap: compute_70`."
    if name in _SET_BY_US:
        return "Remove it: gpuyard names the job, puts its log in <dir>/logs, and takes variables from `env`."
    if "'" in value or '"' in value:
        return "Leave the quote marks out: gpuyard adds those that PBS needs."
    if _SIZED.fullmatch(name) and not re.fullmatch(r"(?i)\d+[kmgt]b?", value):
        return "Write a whole number and a unit, like 1536mb: PBS reads a bare number as bytes, and no fraction."
    if len(name) > 1 and "=" in value and not name.startswith("place"):
        return "Write each resource as a directive of its own."
    return None


def _of_the_request(job: Job) -> Iterator[tuple[str, str, str]]:
    cluster, request = job.on(PbsCluster), job.request
    queue = cluster.queues.get(request.queue or "")
    if request.gpu_model and not cluster.pbs.gpu_model and not (queue and queue.node.gpu_model):
        fix = "Name no model, and use `gpu_memory` or `directives`; or set the cluster's `pbs.gpu_model`."
        yield "gpus", "the cluster has no resource that selects a GPU model.", fix
    if cluster.pbs.dialect == "totals" and request.nodes > 1:
        whole = queue.node.cpus if queue else None
        if not request.cpus or (whole and request.cpus < whole):
            cause = "job-wide totals are packed onto as few nodes as hold them, so several nodes must be whole ones."
            yield "nodes", cause, f"Set `cpus:` to all of a node's{f', {whole}' if whole else ''}."
    if cluster.pbs.dialect == "totals" and "place" in map(bare_name, directives.passed_through(job)):
        yield "directives", "qsub refuses `place` beside job-wide totals.", "Remove it."


def _of_restarts(job: Job, restarting: set[str]) -> Iterator[tuple[str, str, str]]:
    # A user can't rerun a PBS job, so each restart is a new one.
    if job.spec.requeue and job.spec.points > 1:
        yield "requeue", "on PBS, one point of an array can't be queued again.", "Remove `requeue`."
    for parent in sorted(restarting.intersection(job.spec.after)):
        cause = f"on PBS it can't wait for `{parent}`, whose restarts are new jobs."
        yield "after", cause, f"Remove `after`, and submit it once `{parent}` has succeeded."
