"""The `usage` command."""

import json
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from gpuyard.cli import options
from gpuyard.cli.completion import workload_names
from gpuyard.cli.records import find_record
from gpuyard.cli.session import Session, describe, say
from gpuyard.cli.table import table
from gpuyard.findings import GpuyardError
from gpuyard.history.record import Record, records_of
from gpuyard.history.usage import chart, of_one_run, totals
from gpuyard.remote.threads import side_by_side
from gpuyard.rules.cost import Cost
from gpuyard.spec.base import BadValueError
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.spec.units import format_duration, parse_duration

UNKNOWN = "unknown"


def usage(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME[@ID]]", help="A job, or one of its runs; by default, all.", autocompletion=workload_names
        ),
    ] = None,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    since: Annotated[str | None, typer.Option(help="Only this last stretch of time, such as 30d.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show the GPU-hours and the cost that runs have spent. For one run, also how well it used what it had."""
    try:
        start = time.time() - parse_duration(since) if since else 0
    except BadValueError as error:
        raise typer.BadParameter(str(error), param_hint="--since") from None
    session = Session(stack, cluster)
    if target and "@" in target:
        used = of_one_run(record := find_record(session, target))
        print(json.dumps(used, indent=2) if as_json else "\n".join(_one_run(record, used)))
        return
    clusters = session.places_of(target)
    answers = side_by_side(clusters, lambda entry: _records(session, entry, target))
    records = [record for found, _ in answers for record in found]
    failures = [
        f"error: cluster `{entry.name}`: {error}" for entry, (_, error) in zip(clusters, answers, strict=True) if error
    ]
    if target and not records and not failures:
        find_record(session, target)
    rows, started = totals(records, start), [record for record in records if target and record.run.started]
    latest = max(reversed(started), key=lambda record: record.run.started or 0, default=None)
    if as_json:
        print(json.dumps({"usage": rows, **({"latest": of_one_run(latest)} if latest else {})}, indent=2))
    else:
        header = ("NAME", "CLUSTER", "RUNS", "UNMEASURED", "GPU-HOURS", "COST")
        print(table(header, list(map(_row, rows))) or "No runs.")
        if latest:
            print("", *_one_run(latest, of_one_run(latest)), sep="\n")
    for failure in failures:
        say(failure)
    raise typer.Exit(1 if failures else 0)


def _records(session: Session, cluster: Entry[Cluster], name: str | None) -> tuple[list[Record], GpuyardError | None]:
    """Returns a cluster's error instead of raising it, so that the other clusters are still shown."""
    names = [name] if name else [job.name for job in session.jobs if job.cluster.name == cluster.name]
    try:
        return records_of(control := session.control(cluster), names, with_former_jobs=not name), control.outage
    except GpuyardError as error:
        return [], error


def _amount(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else form.format(value)


def _size(mib: float | None) -> str:
    return UNKNOWN if mib is None else f"{mib:.0f} MB" if mib < 1024 else f"{mib / 1024:.1f} GB"


def _cost(cost: dict[str, Any] | None) -> str:
    return str(Cost(cost["amount"], cost["unit"])) if cost else UNKNOWN


def _row(row: dict[str, Any]) -> list[object]:
    return [
        row["name"],
        row["cluster"],
        row["runs"],
        row["unmeasured_runs"] or None,
        _amount(row["gpu_hours"], "{:,.2f}"),
        _cost(row["cost"]),
    ]


def _one_run(record: Record, used: dict[str, Any]) -> Iterator[str]:
    took = UNKNOWN if used["seconds"] is None else format_duration(int(used["seconds"]))
    yield describe(record.run)
    yield f"Time: {took}. GPU-hours: {_amount(used['gpu_hours'], '{:,.2f}')}. Cost: {_cost(used['cost'])}."
    if not used["nodes"]:
        yield f"Its use of GPUs, CPUs and memory is {UNKNOWN}."
    for node in used["nodes"]:
        where = node["node"] if node["point"] is None else f"Point {node['point']}, on {node['node']}"
        memory = _size(node["peak_memory_mib"])
        yield f"{where}: busy CPUs {_amount(node['cpus'], '{:.1f}')}, peak memory {memory}"
        if node["gpus"] is None:
            yield f"  GPUs: {UNKNOWN}"
        for gpu in node["gpus"] or ():
            use = (
                f"{chart(gpu['samples'])} {gpu['utilization']:3.0f}%"
                if gpu["utilization"] is not None
                else f"use {UNKNOWN}"
            )
            memory = _size(gpu["peak_memory_mib"])
            yield f"  GPU {gpu['index']}  {use}  peak memory {memory}  {gpu['model']}"
    yield from (f"advice: {line}" for line in used["advice"])
