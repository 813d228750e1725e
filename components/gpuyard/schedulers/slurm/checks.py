"""What Slurm would refuse or misread."""

from collections.abc import Iterator

from gpuyard.findings import Finding
from gpuyard.plan import directives
from gpuyard.plan.model import Job, JobScript, Plan
from gpuyard.schedulers.slurm.cluster import SlurmCluster

# Options that a key stands for. As directives they would get round the rules, or contradict the key.
_OPTIONS_OF_KEY = {
    "account": ["account"],
    "array": ["array"],
    "cpus": ["cpus-per-task", "cpus-per-gpu", "mincpus", "cores-per-socket", "extra-node-info", "cpus-per-tres"],
    "gpus": [
        "gpus",
        "gpus-per-node",
        "gpus-per-task",
        "gpus-per-socket",
        "tres-per-task",
        "tres-per-node",
        "tres-per-job",
    ],
    "launch": ["ntasks", "ntasks-per-node", "tasks-per-node", "ntasks-per-gpu", "ntasks-per-socket"],
    "memory": ["mem", "mem-per-cpu", "mem-per-gpu", "mem-per-tres"],
    "nodes": ["nodes"],
    "queue": ["partition"],
    "slurm_cluster": ["clusters"],
    "time": ["time"],
    "workdir": ["chdir"],
}
_AS_A_FLAG = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_SET_BY_US = ("job-name", "output", "wrap")


def check(plan: Plan) -> Iterator[Finding]:
    plain = [job for job in plan.jobs_on(SlurmCluster) if job.spec.launch == "plain"]
    # One task on each node is what a plain job has anyway.
    harmless = {job.origin.at("directives", n).path: v for job in plain for n, v in _one_task_each(job).items()}
    for name, value, origin in directives.written(plan, SlurmCluster):
        if harmless.get(origin.path) != value and (fix := _fix_for(name, value)):
            yield origin.error("reserved-directive", f"`{name}` can't be set through `directives`.", fix)
        elif (meant := _AS_A_FLAG.get(value.lower())) and not "kill-on-invalid-dep".startswith(name):
            cause = f"sbatch gets --{name}={value}: only true and false turn an option on and off."
            yield origin.warning("invalid-value", cause, f"Write `{name}: {meant}`.")
    for job in plan.jobs_on(SlurmCluster):
        yield from _uncounted(job, job.script) if job.script else _uneven_cpus(job)
        yield from _of_the_site(job)


def _one_task_each(job: Job) -> dict[str, str]:
    return {"ntasks": str(job.request.nodes), "ntasks-per-node": "1"}


def _uncounted(job: Job, script: JobScript) -> Iterator[Finding]:
    for name, value in script.request.keys.get("directives", {}).items():
        if name not in _one_task_each(job) and _fix_for(name, str(value)):
            cause = f"{job.subject}: the rules and the cost don't count `{name}`."
            fix = "To have it counted, ask with --nodes, --gres, --cpus-per-task and --mem."
            yield job.origin.at("directives", name).warning("script", cause, fix)


def _of_the_site(job: Job) -> Iterator[Finding]:
    cluster = job.on(SlurmCluster)
    for name in directives.passed_through(job):
        if cluster.queue_directive == "qos" and cluster.directive_means(name, "qos"):
            fix = "Use the key `queue`, which the site's rules can check."
            yield job.origin.at("directives", name).error("reserved-directive", "Here the QOS is the queue.", fix)
    if job.spec.gpu_memory and not cluster.queue_or_cluster(job.request.queue).node.gpu_memory:
        cause = f"{job.subject}: `gpu_memory` has no effect, since Slurm can't select by it and no queue gives its own."
        yield job.origin.at("gpu_memory").warning("unsupported", cause, "Name a model, as in `gpus: A100:1`.")


def _uneven_cpus(job: Job) -> Iterator[Finding]:
    cpus, gpus = int(job.request.cpus or 0), job.request.gpus
    split = job.spec.launch == "per-gpu" or job.on(SlurmCluster).cpus_directive == "cpus-per-gpu"
    if split and gpus and cpus % gpus:
        cause = f"{job.subject}: {cpus} CPUs can't be shared evenly among {gpus} GPUs. `cpus` is for a node."
        yield job.origin.at("cpus").error("uneven-cpus", cause, f"Set `cpus: {max(cpus // gpus, 1) * gpus}`.")


def _fix_for(name: str, value: str) -> str | None:
    if len(name) == 1:
        return "Write the option's long name, as in `constraint` for -C."
    if "gres".startswith(name):
        return "Use the key `gpus`; `gres` is for other resources." if "gpu" in value.lower() else None
    if name in ("clusters", "mem-per-cpu", "mem-per-gpu"):
        own = f"slurm_cluster: {value}" if name == "clusters" else f"memory_directive: {name}"
        return f"Give the cluster `{own}`." + " Then use the key `memory`." * (name != "clusters")
    # sbatch accepts any abbreviation that is unambiguous.
    for key, options in _OPTIONS_OF_KEY.items():
        if any(option.startswith(name) for option in options):
            return f"Use the key `{key}`, which the site's rules can check."
    if any(option.startswith(name) for option in _SET_BY_US):
        return "Remove it: gpuyard names the job, and puts its log in <dir>/logs."
    return None
