"""The `top` command."""

import json
from dataclasses import asdict
from typing import Any

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.cli.table import table
from gpuyard.findings import GpuyardError, counted
from gpuyard.interfaces.control import Holder
from gpuyard.remote.threads import side_by_side
from gpuyard.rules.cost import Cost, of_holding
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.spec.units import format_duration


def top(stack: options.Stack = None, cluster: options.Cluster = None, as_json: options.Json = False) -> None:
    """List everyone's workloads in the namespace, on the hosts or in the account. The most GPUs come first."""
    session, failures = Session(stack, cluster), list[GpuyardError]()
    places = {
        entry.spec.pool or entry.name: entry for entry in reversed(session.clusters([cluster] if cluster else None))
    }

    def rows_of(entry: Entry[Cluster]) -> list[dict[str, Any]]:
        try:
            found = (control := session.control(entry)).holders(session.plan)
        except GpuyardError as error:
            failures.append(error)
            return []
        failures.extend(filter(None, [control.outage]))
        return [_fields(each, entry) for each in found]

    rows = [row for of_one in side_by_side(places.values(), rows_of) for row in of_one]
    rows.sort(
        key=lambda row: (row["state"] != "running", -row["gpus"], row["cluster"], row["owner"] or "", row["name"])
    )
    if as_json:
        print(json.dumps({"workloads": rows}, indent=2))
    elif rows:
        print(
            table(
                ["OWNER", "NAME", "CLUSTER", "STATE", "GPUS", "AGE", "IDLE", "COST", "NODES"], list(map(_cells, rows))
            )
        )
        print(f"\n{counted(sum(row['gpus'] for row in rows if row['state'] == 'running'), 'GPU', 'No')} in use.")
    elif not failures:
        print("Nothing is running or waiting.")
    for error in failures:
        say(f"error: {error}")
    raise typer.Exit(int(bool(failures)))


def _fields(holder: Holder, cluster: Entry[Cluster]) -> dict[str, Any]:
    request = holder.request
    cost = None if holder.age_s is None else of_holding(request, cluster.spec, holder.age_s)
    return {
        "owner": holder.owner,
        "name": holder.name,
        "cluster": cluster.name,
        "state": holder.state,
        "gpus": request.gpus * request.nodes,
        "age_s": holder.age_s,
        "idle_s": holder.idle_s,
        "cost": cost and asdict(cost),
        "nodes": holder.where,
    }


def _cells(row: dict[str, Any]) -> list[object]:
    times = [None if row[key] is None else format_duration(row[key]) for key in ("age_s", "idle_s")]
    return [
        *(row[key] for key in ("owner", "name", "cluster", "state", "gpus")),
        *times,
        row["cost"] and Cost(**row["cost"]),
        row["nodes"],
    ]
