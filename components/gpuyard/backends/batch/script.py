"""A job as a script: its directives, the user's part, and the shell of this folder, its scheduler and its runtime."""

from collections.abc import Iterator
from dataclasses import replace

from gpuyard import shell
from gpuyard.backends.batch import command, extras
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution import guard, settings
from gpuyard.execution.needs import Needs, modules_of
from gpuyard.execution.script import Script, assignments, function, pieces_of, request_values, script
from gpuyard.execution.tags import run_key
from gpuyard.interfaces.runtime import runtime_for
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.model import Job
from gpuyard.plan.requests import tasks_per_node


def tag_of(job: Job, needs: Needs) -> str:
    return needs.tag(run_key(job.identity, job.name, job.on(BatchCluster).dir))


def directive_lines(job: Job, folder: str, tag: str) -> list[str]:
    return lines_without_extras(extras.with_extras(job), folder, tag)


def lines_without_extras(job: Job, folder: str, tag: str) -> list[str]:
    scheduler = scheduler_of(job.cluster.spec.kind)
    return [f"{scheduler.directive_mark} {option}" for option in scheduler.directives(job, folder, tag)]


def render(job: Job, needs: Needs, folder: str, interactive: bool = False, is_scouting: bool = False) -> Script:
    """`folder` is the cluster's `dir`, expanded."""
    spec, cluster, header = job.spec, job.on(BatchCluster), ["#!/bin/bash", settings.title(job)]
    if spec.after:
        parents = " and ".join(spec.after)
        header.append(f"# `gpuyard submit` makes it wait for {parents}. Submitted by hand, it waits for nothing.")
    if not interactive:
        header += directive_lines(job, folder, tag_of(job, needs))
    environment = "\n".join([*command.environment(extras.with_extras(job), needs), *guard.preparation(job)])
    texts = {"run": command.start(job, guard.guarded), "job_script": job.script.text if job.script else None}
    texts |= {"environment": environment, "setup": guard.with_functions(spec.setup), "teardown": spec.teardown}
    lines = [shell.BECOME_A_LOGIN_SHELL, *settings.folders(folder, needs)]
    lines += [*_values(job, needs, interactive), *_functions(job, needs)]
    owners = (BatchCluster, type(scheduler_of(cluster.kind)), type(runtime_for(job)))
    return script(
        header,
        texts,
        lines,
        pieces_of([*_piece_names(job, needs, interactive), *["scout"] * is_scouting, "main"], *owners),
    )


def _piece_names(job: Job, needs: Needs, interactive: bool) -> tuple[str, ...]:
    optional = {
        "activate": needs.environment and not job.image,
        "inherit": job.image or extras.has_clean_env(job),
        "tasks": _tasks(job) > 1 or job.spec.mpi,
        "mpi": job.spec.mpi,
        "data": needs.data,
        "point": settings.has_points(job),
        "scratch": job.spec.scratch,
        "requeue": job.spec.requeue,
        "mail": job.notebook and job.spec.mail,
        "parents": job.spec.after,
        "plain": job.spec.launch == "plain",
        "script": job.script,
    }
    needed = (name for name, is_needed in optional.items() if is_needed)
    return (
        "notes",
        "announce",
        "variables",
        "ranks",
        "own_run",
        "job",
        *needed,
        *(["interactive"] if interactive else ["usage", "software", "unattended"]),
    )


def _tasks(job: Job) -> int:
    return 1 if job.spec.launch == "plain" else job.request.nodes * tasks_per_node(job)


def _values(job: Job, needs: Needs, interactive: bool) -> Iterator[str]:
    spec, request, cluster = job.spec, job.request, job.on(BatchCluster)
    yield assignments(request_values(job, request.nodes))
    yield settings.signature(job, tag_of(job, needs))
    yield assignments(
        {
            "tasks": _tasks(job),
            "per_gpu": spec.launch == "per-gpu",
            "gpu_flag": cluster.gpu_flag if request.gpus else None,
            "mail_to": spec.mail.to if job.notebook and spec.mail else None,
            "is_interactive": interactive,
            "clean_env": extras.has_clean_env(job),
            "named": settings.named_variables(
                extras.with_extras(job), *extras.runtime_options(job), *cluster.automount
            ),
            **scheduler_of(cluster.kind).script_values(job),
        }
    )
    yield from settings.points(job)
    if spec.mpi:
        flavours = [spec.mpi] if isinstance(spec.mpi, str) else cluster.mpi or scheduler_of(cluster.kind).mpi_flavours
        yield assignments({"flavours": flavours})
    if job.script:
        yield assignments(
            {"interpreter": [*job.one_run.around_script, *command.interpreter(job.script)], "args": spec.args or ()}
        )
    if spec.scratch:
        whose = "sites" if cluster.scratch.variable else "ours"
        yield assignments({"scratch": whose, "clean_scratch": cluster.scratch.clean})
    if again := spec.requeue:
        yield assignments({"restarts": again.max, "warn_before": again.warn_before, "signal": again.signal})
        yield assignments({"time": request.time_s})


def _functions(job: Job, needs: Needs) -> Iterator[str]:
    """These settings may refer to variables that only a node has, so they are read when their turn comes."""
    spec, cluster = job.spec, job.on(BatchCluster)
    queue_modules = cluster.queue_or_cluster(job.request.queue).modules
    modules = cluster.runtime_preamble(spec.modules, queue_modules) if job.image else modules_of(job)
    yield function("load_modules", modules)
    yield from settings.data(job, needs)
    scratch = [f"export SCRATCHDIR={cluster.scratch.folder('${GPUYARD_LIVE##*/}')}"] if spec.scratch else []
    image = [f"GPUYARD_IMAGE={shell.path(needs.image_location(job))}"] if job.image else []
    yield function("set_paths", [*image, *scratch, f"OUTPUT_DIR={settings.output_folder(job)}"])
    yield settings.mounts(job, ["GPUYARD_DIR", *["OUTPUT_DIR"] * bool(spec.output), *["SCRATCHDIR"] * bool(scratch)])
    start = " ".join(["gpuyard_in_container", *map(shell.path, extras.runtime_options(job))])
    yield function("start_container", [*cluster.automount_lines(), start])


def one_task(job: Job, run: str, within_a_run: bool) -> Job:
    """The job's image, variables and mounts around another command, on one node."""
    launch = "plain" if job.spec.launch == "plain" else "per-node"
    alone = {"launch": launch, "array": None, "sweep": dict[str, str](), "requeue": None, "mail": None, "after": ()}
    # Without an image, it is `setup` that makes the job's surroundings.
    shared = {"scratch": None, "setup": None if job.image else job.spec.setup, "teardown": None} if within_a_run else {}
    spec = job.spec.model_copy(update={**alone, **shared, "run": run, "args": None, "mpi": False})
    return replace(job, spec=spec, request=replace(job.request, nodes=1), script=None)
