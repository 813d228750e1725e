"""Choosing a rehearsal's size and queue, and reporting what it used."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gpuyard.cli import one_run
from gpuyard.execution import rehearsal
from gpuyard.findings import errors_in
from gpuyard.history.record import Record
from gpuyard.plan.arguments import with_arguments
from gpuyard.plan.model import Job, Plan
from gpuyard.spec.units import format_duration, format_memory


def rehearsal_of(plan: Plan, declared: Job, real: Job, seconds: int, arguments: Sequence[str]) -> Job:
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


def what_it_used(record: Record, real: Job) -> str:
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
