"""A job's request as sbatch options."""

import re

from gpuyard.execution import layout
from gpuyard.execution.tags import TAG
from gpuyard.plan.directives import array_range, passed_through
from gpuyard.plan.gpu_types import site_word
from gpuyard.plan.model import Job, JobScript
from gpuyard.plan.requests import scheduler_queue, tasks_per_node
from gpuyard.schedulers.slurm.cluster import SlurmCluster
from gpuyard.spec.limits import Directives
from gpuyard.spec.units import format_clock


def cpu_option(job: Job) -> Directives:
    """Gives --cpus-per-gpu or --cpus-per-task, since Slurm refuses the two together."""
    cpus, gpus = int(job.request.cpus or 0), job.request.gpus
    if not cpus:
        return {}
    if gpus and job.on(SlurmCluster).cpus_directive == "cpus-per-gpu":
        return {"cpus-per-gpu": str(cpus // gpus)}
    return {"cpus-per-task": str(cpus // tasks_per_node(job))}


def _gpus(job: Job) -> str | None:
    """Returns the GPUs in the form [type:]count."""
    request = job.request
    # Where all of a queue's GPUs are that model, there is no need to guess the site's word for it.
    is_known = job.on(SlurmCluster).queue_or_cluster(request.queue).node.gpu_model
    guess = None if is_known else (request.gpu_model or "").lower().replace(" ", "_")
    return ":".join(filter(None, (site_word(job) or guess, str(request.gpus)))) if request.gpus else None


def _memory(job: Job) -> Directives:
    request, cluster = job.request, job.on(SlurmCluster)
    mib, node, name = request.memory_mib, cluster.queue_or_cluster(request.queue).node, cluster.memory_directive
    if cluster.assigns_memory or not mib:
        return {}
    if name == "mem" and node.memory_is_installed and mib == node.memory:
        return {name: "0"}
    name = "mem-per-cpu" if name == "mem-per-gpu" and not request.gpus else name
    # Rounding up could pass the site's ratio.
    mib = max(
        mib // {"mem-per-cpu": int(request.cpus or tasks_per_node(job)), "mem-per-gpu": request.gpus}.get(name, 1), 1
    )
    return {name: f"{mib}M" if mib % 1024 else f"{mib // 1024}G"}


def resources(job: Job) -> Directives:
    request, cluster, extra, gpus = job.request, job.on(SlurmCluster), passed_through(job), _gpus(job)
    as_gres = gpus and cluster.gpus_directive == "gres"
    options = {
        "clusters": cluster.slurm_cluster,
        "account": request.account,
        cluster.queue_directive: scheduler_queue(job),
        "nodes": str(request.nodes),
        "ntasks-per-node": None if job.spec.launch == "plain" else str(tasks_per_node(job)),
        **cpu_option(job),
        "gres": ",".join(filter(None, (f"gpu:{gpus}" if as_gres else None, str(extra.pop("gres", ""))))),
        "gpus-per-node": None if as_gres else gpus,
        **_memory(job),
        cluster.scratch.resource or "": f"{job.spec.scratch}M" if job.spec.scratch else None,
        "time": format_clock(request.time_s) if request.time_s else None,
    }
    return {name: value for name, value in options.items() if name and value} | extra


def _beside_its_own(job: Job, script: JobScript, folder: str) -> Directives:
    """A later option wins over the script's own, so it is given only what it lacks or was overridden in."""
    own, cluster, ours = script.request.options, job.on(SlurmCluster), resources(job)
    by_key = {"time": "time", "account": "account", "queue": cluster.queue_directive}
    names = {name for key, name in by_key.items() if key in script.overridden} | ({"account", "clusters"} - own.keys())
    names |= {name.lstrip("-") for name in cluster.directives} - own.keys()
    names |= {name.lstrip("-") for name in job.spec.directives}
    if "queue" in script.overridden:
        names |= cluster.queue_or_cluster(job.request.queue).directives.keys()
    # Its folder is entered later, where it can be relative to the code.
    options: Directives = {"chdir": folder} if "chdir" in own else {}
    options |= {} if "job-name" in own else {"job-name": job.name}
    # A script may have begun as a copy of one of ours, and so have the tag of another job.
    options["comment"] = TAG.sub("", own.get("comment", "")).strip()
    return options | {name: value for name, value in ours.items() if name in names}


def of_script(job: Job, folder: str, tag: str) -> list[str]:
    spec, script = job.spec, job.script
    options = _beside_its_own(job, script, folder) if script else {"job-name": job.name, **resources(job)}
    is_array = spec.array or spec.sweep
    if is_array and not script:
        options["array"] = array_range(job)
    if spec.requeue:
        options |= {"requeue": True, "signal": f"B:USR2@{spec.requeue.warn_before}"}
    # Slurm may start any job again, as after a node's failure, and would empty its log.
    if spec.requeue or "open-mode" not in (*options, *(script.request.options if script else ())):
        options["open-mode"] = "append"
    if spec.mail:
        options |= {"mail-user": spec.mail.to, "mail-type": ",".join(spec.mail.events).upper()}
    log = f"{folder.replace('%', '%%')}/{layout.LOGS}/{job.name}-{'%A_%a' if is_array else '%j'}.out"
    options |= {"output": log, "comment": " ".join(filter(None, (str(options.get("comment", "")), tag)))}
    options |= {"error": log} if script and "error" in script.request.options else {}
    ours = [f"--{name}" if value is True else f"--{name}={_quoted(str(value))}" for name, value in options.items()]
    return [*(script.request.directives if script else ()), *ours]


def _quoted(value: str) -> str:
    """sbatch cuts a bare value at `#`, and treats a backslash as an escape even between single quotes."""
    if re.fullmatch(r"[\w@%+=:,./-]+", value):
        return value
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
