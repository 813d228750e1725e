"""The `data` command."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.cli.table import table
from gpuyard.findings import counted
from gpuyard.storage.data.store import in_words


def data(
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    verify: Annotated[bool, typer.Option("--verify", help="Read every byte, and compare the checksums.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the stack's data on each cluster, with its version and size. It fails if any is not whole."""
    session, rows = Session(stack, cluster, must_be_valid=True), dict[tuple[str, str], dict[str, Any]]()
    seen: set[object] = set()
    for workload in session.workloads:
        control = session.control(workload.cluster)
        links = dict(zip((each.name for each in workload.data), control.artifacts.data(workload), strict=True))
        where = (workload.cluster.name, workload.spec.hosts, workload.request.nodes)
        if not (links := {name: link for name, link in links.items() if (where, name) not in seen}):
            continue
        seen |= {(where, name) for name in links}
        with control.data_stores(workload) as stores:
            for title, store in stores.items():
                paths = {name: link.path for name, link in links.items() if (name, title) not in rows}
                conditions = store.conditions(paths.values(), verify)
                for name, found in zip(paths, map(conditions.get, paths.values()), strict=True):
                    state = "missing" if not found else "damaged" if found.lacking else "whole"
                    rows[name, title] = {"name": name, "on": title, "state": state} | (asdict(found) if found else {})
    if as_json:
        print(json.dumps({"data": list(rows.values())}, indent=2))
    elif rows:
        print(table(["DATA", "ON", "STATE", "VERSION", "SIZE", "PLACE"], list(map(_cells, rows.values()))))
    else:
        print("No workload has `data`.")
    if any(row["state"] != "whole" for row in rows.values()):
        say(f"`pulumi up -s {session.plan.identity.stack}` brings back what is missing.")
        raise typer.Exit(1)


def _cells(row: dict[str, Any]) -> list[str | None]:
    state = f"lacks {counted(row['lacking'], 'file')}" if row.get("lacking") else row["state"]
    more = [row["version"][:12], in_words(row["size"]), row["place"]] if "place" in row else [None] * 3
    return [row["name"], row["on"], state, *more]
