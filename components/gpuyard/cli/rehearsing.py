"""Submitting a run after its rehearsal: choosing that one's size and queue, and reporting what it used."""

import math
from collections.abc import Sequence
from dataclasses import replace

import typer

from gpuyard.cli import one_run
from gpuyard.cli.following import follow_to_the_end, size_and_cost
from gpuyard.cli.session import Session, say
from gpuyard.cli.submitting import confirm_budget, launch_of, submit_job
from gpuyard.execution import rehearsal
from gpuyard.findings import GpuyardError, errors_in
from gpuyard.history.record import Record, record_of
from gpuyard.plan.arguments import with_arguments
from gpuyard.plan.model import Job, Plan
from gpuyard.spec.units import format_duration, format_memory


def start_after_a_rehearsal(session: Session, job: Job, seconds: int, arguments: Sequence[str], detach: bool) -> None:

    declared = next((each for each in session.plan.jobs if each.full_name == job.full_name), None)
    declared = declared or next(each for each in session.plan.jobs if each.name == job.name)
    trial, real = _rehearsal_of(session.plan, declared, job, seconds, arguments), rehearsal.after_its_rehearsal(job)
    first, launch = (launch_of(session, each, is_own=True) for each in (trial, real))
    confirm_budget(session, job.cluster, launch.declaration, job.spec.waive)
    queue = f" in {trial.request.queue}" if trial.request.queue else ""
    say(f"Rehearsing for {format_duration(seconds)}{queue}: {size_and_cost(first.declaration)}.")
    trial_id = submit_job(session, trial, first)
    launch = replace(launch, declaration=replace(launch.declaration, parents={job.name: trial_id}))
    run_id, target = submit_job(session, real, launch), f"{job.name}@"
    say(f"Submitted {target}{run_id} to {job.cluster.name}: {size_and_cost(launch.declaration)}.")
    say(f"It starts only if its rehearsal, {target}{trial_id}, passes.")
    if detach:
        print(run_id)
        raise typer.Exit
    ended = follow_to_the_end(session, job.cluster, first.declaration, trial_id)
    say(_what_it_used(record_of(session.control(job.cluster), ended), job))
    if ended.state != "succeeded":
        raise GpuyardError(f"The rehearsal did not pass, so {target}{run_id} will not start.")
    raise typer.Exit(
        0 if follow_to_the_end(session, job.cluster, launch.declaration, run_id).state == "succeeded" else 1
    )


def _rehearsal_of(plan: Plan, declared: Job, real: Job, seconds: int, arguments: Sequence[str]) -> Job:
    """It keeps a node's GPUs and memory, since those are what it tells of. Two nodes show what more would."""
    values = {key: text for key, text in real.one_run.overrides.items() if key != "cluster"}
    values |= {key: "" for key in ("requeue", "mail", "output", "max_parallel") if getattr(real.spec, key)}
    values |= {f"env.{rehearsal.VARIABLE}": "1", "time": f"{math.ceil((seconds + rehearsal.GRACE_S) / 60)}m"}
    fewer = {"nodes": "2"} if real.request.nodes > 2 and not real.script else {}
    own = {"queue": real.request.queue} if real.request.queue else {}
    for changes in (fewer | {"queue": ""}, fewer | own, own):
        anew, job = one_run.planned(plan, declared, real.cluster, values | changes)
        if job and not errors_in(anew.findings) and _gpus_of(job) == _gpus_of(real):
            break
    anew.raise_errors()
    assert job
    job = replace(job, one_run=replace(job.one_run, secrets_suffix=real.one_run.secrets_suffix))
    return rehearsal.cut_short(with_arguments(job, arguments), seconds)


def _gpus_of(job: Job) -> object:
    """Without a profile's queues, only the job's own queue is known to have its GPUs."""
    cluster, queue = job.cluster.spec, job.request.queue
    return cluster.queue_or_cluster(queue).node.gpu_model if queue in cluster.queues else queue


def _what_it_used(record: Record, real: Job) -> str:
    measured, request = list(record.measured.values()), real.request
    peak = max((each.peak_memory_mib or 0 for each in measured), default=0)
    of = f" of {format_memory(request.memory_mib)}" if request.memory_mib else ""
    parts = [f"peak memory {f'{peak:,.0f}MB' if peak else 'unknown'}{of}"]
    gpus = [gpu for each in measured for gpu in each.gpus]
    for gpu in gpus[: request.gpus]:
        use = "use unknown" if gpu.mean_use is None else f"{gpu.mean_use:.0f}% busy"
        memory = (
            f" with {gpu.peak_mib:,.0f} of {gpu.total_mib:,.0f}MB" if gpu.peak_mib is not None and gpu.total_mib else ""
        )
        parts.append(f"GPU {gpu.index} {use}{memory}")
    parts += ["GPU use unknown"] * bool(request.gpus and not gpus)
    return f"In {format_duration(int(sum(record.seconds())))}, the rehearsal had: {'; '.join(parts)}."
