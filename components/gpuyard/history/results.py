"""One table of runs or points: their parameters beside the values in each one's metrics.json."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpuyard import shell
from gpuyard.history.record import PointOfRun, Record
from gpuyard.storage.records import MOST_FILE_BYTES

METRICS = "metrics.json"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_CLOCK_SKEW_S = 1


@dataclass
class Row:
    record: Record
    point: PointOfRun
    metrics: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None

    @property
    def is_point(self) -> bool:
        return bool(self.point.point.values)


def rows_of(records: Sequence[Record]) -> list[Row]:
    """Of the runs that share a folder, the latest has a row, and so has the one that wrote the file."""
    sharing: dict[object, list[Row]] = {}
    for record in records:
        for point in record.points:
            host = next(iter(record.made.hosts), "") if record.made else ""
            sharing.setdefault((host, point.output) if point.output else len(sharing), []).append(Row(record, point))
    found = _read([key for key in sharing if isinstance(key, tuple)], records)
    rows = []
    for key, candidates in sharing.items():
        time, content = found.get(key, (0, b""))
        writers = [row for row in candidates if _first_start(row) <= time + _CLOCK_SKEW_S]
        if writers:
            _fill(writers[-1], content)
        rows += [row for row in candidates if row is candidates[-1] or (writers and row is writers[-1])]
    return rows


def _first_start(row: Row) -> float:
    return min((each.started for each in row.record.run.attempts if each.point == row.point.index), default=math.inf)


def _read(places: Sequence[tuple[str, str]], records: Sequence[Record]) -> dict[object, tuple[int, bytes]]:
    found: dict[object, tuple[int, bytes]] = {}
    if not places:
        return found
    with records[0].control.record_folders([record.run for record in records if record.run.started]) as folders:
        for folder in folders:
            here = [(host, output) for host, output in places if host in ("", folder.host)]
            files = folder.files({f"{output}/{METRICS}" for _, output in here})
            found |= {key: files[path] for key in here if (path := f"{key[1]}/{METRICS}") in files}
    return found


def _fill(row: Row, content: bytes) -> None:
    try:
        values = json.loads(content)
        if not isinstance(values, dict):
            row.problem = "is not an object of names and values"
            return
        row.metrics = dict(_flat(values))
    except (ValueError, RecursionError) as error:
        row.problem = "is over 1 MB" if len(content) >= MOST_FILE_BYTES else f"is not JSON: {error}"


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A list, such as a loss for each step, has no place in a cell. Python's own NaN has none in JSON."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            yield prefix + name, str(value) if isinstance(value, float) and not math.isfinite(value) else value


def parameters(rows: Sequence[Row]) -> list[dict[str, str | None]]:
    """A setting is shown if it was swept or overridden, or if it is not the same in all rows."""
    settings = list(map(_settings, rows))
    chosen = {name for row in rows for name in row.point.point.values}
    chosen |= {
        key.removeprefix("env.")
        for row in rows
        if row.record.made
        for key in row.record.made.overrides
        if key != "cluster"
    }
    names = dict.fromkeys(name for each in settings for name in each)
    recorded = [each for each, row in zip(settings, rows, strict=True) if row.record.made]
    shown = [name for name in names if name in chosen or len({each.get(name) for each in recorded}) > 1]
    return [{name: each.get(name) for name in shown} for each in settings]


def _settings(row: Row) -> dict[str, str]:
    if not (made := row.record.made):
        return {}
    overridden = {key: text for key, text in made.overrides.items() if not key.startswith(("env.", "sweep", "cluster"))}
    own = {"args": shell.join(made.args), "code": made.code["hash"] if made.code else ""}
    request = {key: str(made.request[key]) for key in ("gpus", "nodes")}
    return (
        row.point.point.values
        | made.env
        | row.point.point.values
        | overridden
        | request
        | {k: v for k, v in own.items() if v}
    )


def as_csv(header: Sequence[str], lines: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([map(_as_text, line) for line in (header, *lines)])
    return text.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ")[:1] in tuple("=+-@\t\r\n") and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
