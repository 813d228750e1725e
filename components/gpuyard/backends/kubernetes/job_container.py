"""A job's container: what it can rely on, and the shell around its command."""

from pathlib import PurePosixPath

from gpuyard import shell
from gpuyard.backends.kubernetes import code, container, names, pod
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.backends.kubernetes.quantities import quantity
from gpuyard.backends.kubernetes.recipe import Recipe
from gpuyard.execution import guard, in_container
from gpuyard.execution.script import MARK, assignments, function, own_part, pieces_of, request_values
from gpuyard.plan import sweeps
from gpuyard.plan.model import Job, Mount

RESULTS = "/results"
SCRATCH = f"{pod.OWN_FOLDER}/scratch"
NOTES = ".gpuyard"
"""This folder in a job's output holds what its nodes tell each other, and their logs."""
MASTER_PORT = 29500
ASKS_FOR_A_RESTART, JOINS_A_RESTART = 198, 199
"""With `requeue`, a pod ends with one of these to be started again. Only the first counts as a restart."""
_SIGNAL_NUMBERS = {"USR1": 10, "USR2": 12, "TERM": 15}


def output_of(job: Job) -> str:
    return str(PurePosixPath(job.spec.output or f"{RESULTS}/{job.name}"))


def output_mount(job: Job) -> Mount | None:
    holding = [mount for mount in job.mounts if PurePosixPath(output_of(job)).is_relative_to(mount.target)]
    return max(holding, key=lambda mount: len(mount.target), default=None)


def uses_results_volume(job: Job) -> bool:
    return output_mount(job) is None and PurePosixPath(output_of(job)).is_relative_to(RESULTS)


def recipe_of(job: Job) -> Recipe:
    return Recipe(
        output=output_of(job),
        axes=sweeps.axes(job.spec),
        array=job.spec.array,
        after=list(job.spec.after),
        helper_image=job.on(KubernetesCluster).helper_image,
        max_parallel=job.spec.max_parallel,
        only_points=list(job.one_run.points),
    )


def _from_the_pod(path: str) -> Manifest:
    return {"valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}}


def environment(job: Job) -> container.Environment:
    """These are in the pod's spec, since `args` and `kubectl exec` get no shell of ours to set them.

    They have the values of the first point. `submit` puts in those of each point, and the run's number.
    """
    nodes, gpus = job.request.nodes, job.request.gpus
    own_name = _from_the_pod(f"metadata.labels['{names.JOB_LABEL}']")
    of_the_pod = {
        "GPUYARD_JOB": own_name,
        "GPUYARD_UID": _from_the_pod("metadata.labels['batch.kubernetes.io/controller-uid']"),
        "GPUYARD_NODE": _from_the_pod("spec.nodeName"),
        "NODE_RANK": _from_the_pod(f"metadata.annotations['{names.RANK_ANNOTATION}']"),
        "RUN_ID": own_name,
    }
    values = {
        "RESTART_COUNT": 0,
        "MASTER_ADDR": f"$(GPUYARD_JOB)-0.{names.nodes_name(job)}" if nodes > 1 else "127.0.0.1",
        "MASTER_PORT": MASTER_PORT,
        "NNODES": nodes,
        "GPUS_PER_NODE": gpus,
        "WORLD_SIZE": nodes * (gpus or 1),
        **{f"PET_{name}": f"$({name})" for name in ("MASTER_ADDR", "MASTER_PORT", "NNODES", "NODE_RANK")},
        "PET_NPROC_PER_NODE": gpus or 1,
        **{name: container.literal(value) for name, value in recipe_of(job).variables(0).items()},
    }
    if nodes > 1:
        values["GPUYARD_NOTES"] = f"{container.literal(output_of(job))}/{NOTES}/$(GPUYARD_UID)"
    if "PYTHONUNBUFFERED" not in job.env:
        values["PYTHONUNBUFFERED"] = 1
    if job.spec.scratch:
        values |= {"SCRATCHDIR": SCRATCH, "TMPDIR": f"{SCRATCH}/tmp"}
    return container.environment(job, of_the_pod | {name: {"value": str(v) or None} for name, v in values.items()})


def entered(job: Job, command: str) -> str:
    """Shell that runs the command in the job's folder, with the variables that a pod's spec can't hold."""
    folder = shell.path(job.spec.workdir or ("$CODE_DIR" if job.spec.code else "$OUTPUT_DIR"))
    late = [*shell.exports(environment(job).late), *in_container.python_path(job.spec.pythonpath)]
    return "\n".join([*in_container.without_rendezvous(job), *late, f"cd {folder}", command])


def preparation(job: Job, then: str) -> str:
    """A script that makes a pod ready for the job's command, and goes on with the shell in `then`."""
    values = {
        **request_values(job, job.request.nodes),
        "service": names.nodes_name(job),
        "own": pod.OWN_FOLDER,
        "patience": pod.GRACE_S - 2,
        "time": job.request.time_s,
        "scratch": bool(job.spec.scratch),
        "tasks_with_ranks": job.request.gpus if job.spec.launch == "per-gpu" else None,
    }
    if requeue := job.spec.requeue:
        values |= {
            "restarts": requeue.max,
            "warn_before": requeue.warn_before,
            "signal": _SIGNAL_NUMBERS[requeue.signal],
        }
        values |= {"asks_for_a_restart": ASKS_FOR_A_RESTART, "joins_a_restart": JOINS_A_RESTART}
    unpack = function("unpack_code", code.UNPACK_ANY.splitlines() if job.spec.code else [])
    pieces = ["announce", *["peers"] * (job.request.nodes > 1), *["restarts"] * bool(requeue), "prepare"]
    ours = own_part(pieces_of(pieces, KubernetesCluster))
    return f"{assignments(values)}\n{unpack}\n{MARK}\n{ours}{then}"


def main(job: Job, image: object) -> Manifest:
    command, folder = [], None
    if job.spec.run:
        own = [*["scratch"] * bool(job.spec.scratch), *["workdir"] * bool(job.spec.code)]
        pieces = ["ranks", "supervise", "notes", "usage", *own, "job_main"]
        rest = own_part(pieces_of(pieces, KubernetesCluster))
        command = [
            "/bin/sh",
            "-ec",
            preparation(job, rest),
            "gpuyard",
            entered(job, "\n".join([*guard.preparation(job), in_container.runnable(job.spec.run, guard.guarded)])),
        ]
    else:
        folder = job.spec.workdir or (code.FOLDER if job.spec.code else recipe_of(job).variables(0)["OUTPUT_DIR"])
    disk = {"ephemeral-storage": quantity(job.spec.scratch)} if job.spec.scratch else {}
    return {
        "name": names.CONTAINER,
        "image": image,
        "command": [container.literal(word) for word in command],
        "args": [container.literal(word) for word in job.spec.args or ()],
        "workingDir": folder,
        "env": environment(job).declared,
        "ports": [{"containerPort": port} for port in dict.fromkeys(job.spec.ports)],
        "resources": {"requests": container.amounts(job) | disk, "limits": container.amounts(job)},
    }
