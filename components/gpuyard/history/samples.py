"""Reading what a node has measured during a run. What it could not measure is None, and never 0."""

import csv
import re
from dataclasses import dataclass, field
from statistics import fmean

from gpuyard.spec.units import whole_number

_TICKS_PER_SECOND = 100


@dataclass
class Gpu:
    index: str
    uuid: str
    model: str
    use: list[tuple[int, float]] = field(default_factory=list)
    """Each sample has its time and a percentage."""
    peak_mib: float | None = None
    total_mib: float | None = None

    @property
    def mean_use(self) -> float | None:
        """Samples come more often at first, so each counts for the time since the one before it."""
        if len(self.use) < 2:
            return None
        gaps = [
            min(max(later - earlier, 1), 60) for (earlier, _), (later, _) in zip(self.use, self.use[1:], strict=False)
        ]
        return fmean([percent for _, percent in self.use[1:]], gaps)


@dataclass
class Measured:
    node: str = ""
    gpus: list[Gpu] = field(default_factory=list)
    cpus: float | None = None
    """On average, it kept this many busy."""
    peak_memory_mib: float | None = None


def read_samples(text: str, gpus_asked: int | None) -> Measured:
    """Each attempt begins with a line that names its node."""
    found, busy, elapsed = Measured(), 0.0, 0
    for attempt in re.split(r"(?m)^node ", text)[1:]:
        head, *samples = re.split(r"(?m)^at ", attempt)
        found.node, _, own = head.strip().partition(" ")
        seen: dict[str, Gpu] = {}
        before = None
        for first, *lines in (sample.splitlines() for sample in samples if sample.endswith("\n")):
            time, ticks, kb, *_ = [*map(whole_number, first.split()), None, None, None]
            if time is None:
                continue
            if ticks is not None and kb is not None:
                found.peak_memory_mib = max(found.peak_memory_mib or 0, kb / 1024)
                # The time of a process that has ended unnoticed is lost, so the sum can fall.
                if before and time > before[0] and ticks >= before[1]:
                    busy, elapsed = busy + (ticks - before[1]) / _TICKS_PER_SECOND, elapsed + time - before[0]
                before = (time, ticks)
            _add_gpus(seen, time, [*_nvidia(lines), *_rocm(lines)])
        # Where a scheduler hides the other GPUs it also numbers the rest anew, so a full count needs no list.
        is_all_ours = len(seen) == gpus_asked
        found.gpus += [gpu for gpu in seen.values() if is_all_ours or {gpu.index, gpu.uuid} & {*own.split(",")}]
    found.cpus = busy / elapsed if elapsed else None
    return found


_Row = tuple[str, str, str, float | None, float | None, float | None]


def _add_gpus(seen: dict[str, Gpu], time: int, rows: list[_Row]) -> None:
    for index, uuid, model, use, used, total in rows:
        gpu = seen.setdefault(index, Gpu(index, uuid, model, total_mib=total))
        gpu.use += [] if use is None else [(time, use)]
        gpu.peak_mib = gpu.peak_mib if used is None else max(gpu.peak_mib or 0, used)


def _number(text: str | None, unit: int = 1) -> float | None:
    return float(text) / unit if text and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text) else None


def _nvidia(lines: list[str]) -> list[_Row]:
    """Under MIG it prints `[N/A]` or `[Insufficient Permissions]` for a number."""
    rows = (line.removeprefix("nvidia ").split(", ", 5) for line in lines if line.startswith("nvidia "))
    return [
        (r[0], r[1], r[5], _number(r[2]), _number(r[3]), _number(r[4]))
        for r in rows
        if len(r) == 6 and r[0].isdecimal()
    ]


def _rocm(lines: list[str]) -> list[_Row]:
    table = (
        line[5:].lower() if line.startswith("rocm device,") else line[5:]
        for line in lines
        if re.match(r"rocm (device,|card\d)", line)
    )
    return [
        (
            str(row.get("device")).removeprefix("card"),
            "",
            row.get("card series") or row.get("card model") or "AMD",
            _number(row.get("gpu use (%)")),
            _number(row.get("vram total used memory (b)"), 1 << 20),
            _number(row.get("vram total memory (b)"), 1 << 20),
        )
        for row in csv.DictReader(table)
    ]
