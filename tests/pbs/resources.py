"""What the server makes of a job's `-l` resources and its queue."""

import re
from dataclasses import dataclass

from .options import split_outside_quotes
from .recordings import SERVER, RecordedError

_SIZE, _COUNT, _WORD = r"(?i)\d+[kmgt]?b?", r"\d+", ".+"
_OF_A_CHUNK = {
    **dict.fromkeys(("ncpus", "ngpus", "mpiprocs", "ompthreads"), _COUNT),
    **dict.fromkeys(("mem", "scratch_local"), _SIZE),
    **dict.fromkeys(("gpu_mem", "gpu_cap", "cuda_version"), _WORD),
}
_OF_A_JOB = ("select", "place", "walltime")
_CAPABILITIES = ("compute_60", "compute_70", "compute_75", "sm_75", "compute_80", "compute_86", "sm_86")
_NODES = ("gn1", "gn2")
_MOST_GPUS, _LONGEST_S = 8, 48 * 3600


@dataclass
class Allocation:
    chunk: dict
    hosts: list
    """One for each chunk."""
    walltime_s: int
    vanishes: bool
    """The routing queue takes it, and no queue behind that does."""

    @property
    def can_run(self):
        return self.chunk.get("gpu_cap", _CAPABILITIES[0]) in _CAPABILITIES


def allocate(resources, queue):
    count, chunk = _chunks(resources)
    if not re.fullmatch(r"(free|pack|scatter|excl|shared)(:\w+)*", place := resources.get("place", "free")):
        raise RecordedError("place-bad")
    if not re.fullmatch(r"\d+(:\d+){0,2}(\.\d+)?", clock := resources.get("walltime", "24:00:00")):
        raise RecordedError("walltime-4h")
    seconds = sum(int(float(part)) * 60**power for power, part in enumerate(reversed(clock.split(":"))))
    objection = _objection(resources, chunk, count, seconds)
    queue = queue.removesuffix(f"@{SERVER}")
    if queue not in ("default", "gpu"):
        raise RecordedError("queue-route-only" if queue == "cpu" else "queue-unknown")
    if queue == "gpu" and (objection or chunk.get("ngpus") == "0"):
        raise objection or RecordedError("queue-gpu-zero-gpus")
    hosts = [_NODES[n % len(_NODES) if "scatter" in place else 0] for n in range(count)]
    return Allocation(chunk, hosts, seconds, vanishes=bool(objection))


def _objection(resources, chunk, count, seconds):
    if unknown := sorted(chunk.keys() - _OF_A_CHUNK.keys()):
        return RecordedError("direct-unknown-resource", ("gpus", unknown[0]))
    if unknown := sorted(resources.keys() - {*_OF_A_CHUNK, *_OF_A_JOB}):
        return RecordedError("direct-unknown-job-wide-resource", ("gpus", unknown[0]))
    if seconds > _LONGEST_S or count * int(chunk.get("ngpus", 0)) > _MOST_GPUS:
        return RecordedError("queue-walltime-over")
    return None


def _chunks(resources):
    totals = {name: value for name, value in resources.items() if name in _OF_A_CHUNK}
    if totals and resources.keys() & {"select", "place"}:
        raise RecordedError("mix-select-ncpus", ("ncpus", next(iter(totals))))
    if "select" not in resources:
        return 1, _with_legal_values(totals)
    if "nodes" in resources:
        raise RecordedError("mix-select-nodes")
    parts = split_outside_quotes(resources["select"], ":")
    count = int(parts.pop(0)) if parts[0].isdigit() else 1
    chunk = {part.partition("=")[0].lower(): part.partition("=")[2].strip('"') for part in parts}
    if not all(chunk.values()) or "walltime" in chunk:
        raise RecordedError("select-empty-value")
    if len(chunk) < len(parts):
        raise RecordedError("select-duplicate")
    if not count:
        raise RecordedError("select-zero")
    return count, _with_legal_values(chunk)


def _with_legal_values(chunk):
    for name, value in chunk.items():
        if not re.fullmatch(_OF_A_CHUNK.get(name, _WORD), value):
            raise RecordedError("select-fraction") if name == "ngpus" else RecordedError("mem-1.5gb", ("mem", name))
    return chunk
