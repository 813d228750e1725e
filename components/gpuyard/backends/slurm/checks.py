"""What Slurm would refuse or misread."""

from collections.abc import Iterator

from gpuyard.backends.batch import checks as batch_checks
from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import Job, Plan
from gpuyard.spec.limits import Directives

# Options that a key stands for. As directives they would get round the rules, or contradict the key.
_OPTIONS_OF_KEY = {
    "account": ["account"],
    "cpus": ["cpus-per-task", "cpus-per-gpu", "mincpus"],
    "gpus": ["gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "tres-per-task"],
    "launch": ["ntasks", "ntasks-per-node", "tasks-per-node", "ntasks-per-gpu"],
    "memory": ["mem", "mem-per-cpu", "mem-per-gpu"],
    "nodes": ["nodes"],
    "queue": ["partition"],
    "time": ["time"],
    "workdir": ["chdir"],
}
_SET_BY_US = ("job-name", "output", "wrap")


def check(plan: Plan) -> Iterator[Finding]:
    for cluster in plan.stack.clusters.values():
        if cluster.spec.kind == "slurm":
            yield from batch_checks.check_cluster(cluster)
            yield from _directives(cluster.spec.directives, cluster.origin)
            for name, queue in cluster.spec.queues.items():
                yield from _directives(queue.directives, cluster.origin.at("queues", name))
    for server in plan.servers:
        if server.cluster.spec.kind == "slurm":
            cause = f"{server.subject} can't run on a Slurm cluster."
            yield server.origin.at("cluster").error("unsupported", cause, "Use a Kubernetes cluster.")
    for job in plan.jobs:
        if job.cluster.spec.kind == "slurm":
            yield from batch_checks.check_job(job)
            yield from _directives(job.spec.directives, job.origin)
            yield from _uneven_cpus(job)


def _uneven_cpus(job: Job) -> Iterator[Finding]:
    cpus, gpus = int(job.request.cpus or 0), job.request.gpus
    split = job.spec.launch == "per-gpu" or job.cluster.spec.cpus_directive == "cpus-per-gpu"
    if split and gpus and cpus % gpus:
        cause = f"{job.subject}: {cpus} CPUs can't be shared evenly among {gpus} GPUs. `cpus` is for a node."
        yield job.origin.at("cpus").error("uneven-cpus", cause, f"Set `cpus: {max(cpus // gpus, 1) * gpus}`.")


def _directives(directives: Directives, origin: Origin) -> Iterator[Finding]:
    for written, value in directives.items():
        if fix := _fix_for(written.lstrip("-"), str(value)):
            cause = f"`{written}` can't be set through `directives`."
            yield origin.at("directives", written).error("reserved-directive", cause, fix)


def _fix_for(name: str, value: str) -> str | None:
    if len(name) == 1:
        return "Write the option's long name, as in `constraint` for -C."
    if "gres".startswith(name):
        return "Use the key `gpus`; `gres` is for other resources." if "gpu" in value.lower() else None
    # sbatch accepts any abbreviation that is unambiguous.
    for key, options in _OPTIONS_OF_KEY.items():
        if any(option.startswith(name) for option in options):
            return f"Use the key `{key}`, which the site's rules can check."
    if any(option.startswith(name) for option in _SET_BY_US):
        return "Remove it: gpuyard names the job, and puts its log in <dir>/logs."
    return None
