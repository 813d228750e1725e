"""What runs have spent, and what one of them could have done without."""

import math
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

from gpuyard.history.record import Record, rounded
from gpuyard.history.samples import Gpu
from gpuyard.spec.units import format_duration, format_memory

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 40
_IDLE_PERCENT = 5
_FEWEST_SAMPLES = 3
_SHORTEST_LIMIT_S = 600


def totals(records: Iterable[Record], since: float) -> list[dict[str, Any]]:
    """Sums the runs of each job on each cluster. Those that left no times or no request are counted apart."""
    grouped: dict[tuple[str, str, str | None], list[Record]] = {}
    for record in records:
        run = record.run
        if run.is_live or (run.ended or run.submitted or math.inf) >= since:
            unit = record.made.price["unit"] if record.made and record.made.price else None
            grouped.setdefault((run.name, record.control.cluster.name, unit), []).append(record)
    return [_total(*key, grouped[key], since) for key in sorted(grouped, key=str)]


def _total(name: str, cluster: str, unit: str | None, records: list[Record], since: float) -> dict[str, Any]:
    never_ran = ("queued", "cancelled")
    known = [r for r in records if r.gpu_hours() is not None and (r.run.attempts or r.run.state in never_ran)]
    hours = sum(record.gpu_hours(since) or 0 for record in known) if known else None
    amount = sum(cost.amount for record in known if (cost := record.cost(since)))
    return {
        "name": name,
        "cluster": cluster,
        "runs": len(records),
        "unmeasured_runs": len(records) - len(known),
        "gpu_hours": rounded(hours),
        "cost": {"amount": rounded(amount), "unit": unit} if unit and known else None,
    }


def committed(records: Iterable[Record], since: float) -> float:
    """A live run counts with the most that it can cost."""
    amounts = (
        max(cost.amount, (record.run.is_live and (record.declaration().price or {})["at_most"]) or 0)
        for record in records
        if (cost := record.cost(since))
    )
    return sum(amounts)


def of_one_run(record: Record) -> dict[str, Any]:
    nodes = [
        {
            "point": point if record.made and record.made.points else None,
            "node": each.node,
            "cpus": rounded(each.cpus),
            "peak_memory_mib": rounded(each.peak_memory_mib),
            "gpus": list(map(_gpu, each.gpus)) or (None if record.run.gpus != 0 else []),
        }
        for (point, _), each in record.measured.items()
    ]
    own = {
        key: value
        for key, value in record.fields().items()
        if key in ("name", "cluster", "id", "state", "gpu_hours", "cost")
    }
    return own | {
        "seconds": sum(record.seconds()) if record.run.attempts else None,
        "nodes": nodes,
        "advice": list(advice(record)),
    }


def _gpu(gpu: Gpu) -> dict[str, Any]:
    memory = {"peak_memory_mib": gpu.peak_mib, "memory_mib": gpu.total_mib}
    return {"index": gpu.index, "model": gpu.model, "utilization": rounded(gpu.mean_use), **memory, "samples": gpu.use}


def chart(samples: list[tuple[int, float]]) -> str:
    """Each column is an equal stretch of time. One without a sample has the next one's value."""
    start, span = samples[0][0], max(samples[-1][0] - samples[0][0], 1)
    columns: list[list[float]] = [[] for _ in range(_WIDTH)]
    for time, percent in samples:
        columns[min(max((time - start) * _WIDTH // span, 0), _WIDTH - 1)].append(percent)
    bars, value = [], samples[-1][1]
    for column in reversed(columns):
        value = fmean(column) if column else value
        bars.append(_BARS[min(int(value * len(_BARS) / 100), len(_BARS) - 1)])
    return "".join(reversed(bars))


def advice(record: Record) -> Iterator[str]:
    """Only a run that has succeeded has shown all that it needs of memory and time."""
    request, measured = record.made.request if record.made else {}, record.measured.values()
    gpus = [(each.node, gpu) for each in measured for gpu in each.gpus if len(gpu.use) >= _FEWEST_SAMPLES]
    idle = [(node, gpu) for node, gpu in gpus if max(percent for _, percent in gpu.use) < _IDLE_PERCENT]
    if idle:
        named = ", ".join(dict.fromkeys(f"GPU {gpu.index} on {node}" for node, gpu in idle[:4])) + ", ..." * bool(
            idle[4:]
        )
        fix = (
            "Check that the program uses a GPU."
            if len(idle) == len(gpus)
            else "Ask for fewer, or start one process for each."
        )
        yield f"{named} sat idle. {fix}"
    if record.run.state != "succeeded":
        return
    peaks = [each.peak_memory_mib for each in measured]
    if peaks and all(peaks) and request.get("memory_mib"):
        peak = max(filter(None, peaks))
        enough = math.ceil(peak * 1.25 / 1024)
        if request["memory_mib"] >= 2 * peak and enough * 1024 < request["memory_mib"]:
            used, asked = format_memory(math.ceil(peak)), format_memory(request["memory_mib"])
            yield f"It used at most {used} of its {asked} of memory. `memory: {enough}GB` would do."
    longest = max(record.seconds(), default=None)
    if longest is not None and request.get("time_s"):
        enough = max(math.ceil(longest * 1.5 / _SHORTEST_LIMIT_S), 1) * _SHORTEST_LIMIT_S
        if request["time_s"] >= 3 * enough:
            took = f"It took {format_duration(int(longest))} of its {format_duration(request['time_s'])}."
            yield f"{took} With `time: {format_duration(enough)}` it would start sooner."
