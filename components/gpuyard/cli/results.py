"""The `results` command."""

import json
import sys
from typing import Annotated, Any

import typer

from gpuyard.cli import options
from gpuyard.cli.completion import workload_names
from gpuyard.cli.records import find_record
from gpuyard.cli.session import Session, say
from gpuyard.cli.table import table
from gpuyard.history.record import records_of
from gpuyard.history.results import METRICS, Row, as_csv, parameters, rows_of


def results(
    target: Annotated[
        str, typer.Argument(metavar="NAME[@ID]", help="A job, or one of its runs.", autocompletion=workload_names)
    ],
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    is_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Compare a job's runs or points: their parameters beside the values in each one's metrics.json."""
    if as_json and is_csv:
        raise typer.BadParameter("Give --json or --csv.")
    rows = _rows(Session(stack, cluster), target)
    for row in (row for row in rows if row.problem):
        say(f"warning: {row.point.output}/{METRICS} {row.problem}.")
    own, chosen = list(map(_own_fields, rows)), parameters(rows)
    if as_json:
        listed = [
            fields | {"parameters": each, "metrics": row.metrics}
            for fields, each, row in zip(own, chosen, rows, strict=True)
        ]
        print(json.dumps({"results": listed}, indent=2))
        return
    is_spread, has_points = len({fields["cluster"] for fields in own}) > 1, any(row.is_point for row in rows)
    first = ["id", *["cluster"] * is_spread, *["point"] * has_points, "state"]
    metrics = list(dict.fromkeys(name for row in rows for name in row.metrics))
    rest = [*chosen[0], *(f"metrics.{name}" if name in (*first, *chosen[0]) else name for name in metrics)]
    lines = [
        [*map(fields.get, first), *each.values(), *map(row.metrics.get, metrics)]
        for fields, each, row in zip(own, chosen, rows, strict=True)
    ]
    if is_csv:
        sys.stdout.buffer.write(as_csv([*first, *rest], lines).encode(errors="replace"))
        return
    print(
        table(
            [*map(str.upper, first), *rest],
            [[f"{cell:.6g}" if isinstance(cell, float) else cell for cell in line] for line in lines],
        )
    )
    if not metrics:
        say(f"No run has left values in $OUTPUT_DIR/{METRICS}.")


def _rows(session: Session, target: str) -> list[Row]:
    clusters = [] if "@" in target else session.places_of(target)
    found = (records_of(session.control(cluster), [target]) for cluster in clusters)
    rows = [row for records in found for row in rows_of([each for each in records if not each.is_a_rehearsal])]
    return rows or rows_of([find_record(session, target)])


def _own_fields(row: Row) -> dict[str, Any]:
    run, point = row.record.run, row.point
    where = {"name": run.name, "cluster": row.record.control.cluster.name, "id": run.id}
    return where | {"point": point.index if row.is_point else None, "state": point.state, "output": point.output}
