"""The `status` command."""

import json
from collections.abc import Sequence
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.cli.table import table
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import AnyWorkload
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.transport import UnreachableError

Row = dict[str, object]


def fields(run: Run, cluster: str) -> Row:
    known = {key: getattr(run, key) or None for key in ("id", "state", "reason")}
    return {"name": run.name, "cluster": cluster, **known, "exit_code": run.exit_code}


def status(
    names: options.Names = None,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    everything: Annotated[bool, typer.Option("--all", help="Earlier runs too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show each workload's latest run and all that are live, with the reason for any wait."""
    session = Session(stack, cluster)
    if not session.workloads:
        session.plan.raise_errors()
    rows = []
    for job, _, (run, *_) in (session.runs(target, with_visits=True) for target in names or () if "@" in target):
        rows.append(fields(run, job.cluster.name))
    chosen = (
        [found for name in names if "@" not in name for found in session.named(name)] if names else session.workloads
    )
    by_cluster: dict[str, list[AnyWorkload]] = {}
    for workload in chosen:
        by_cluster.setdefault(workload.cluster.name, []).append(workload)
    answers = side_by_side(by_cluster.values(), lambda here: _runs_on_cluster(session, here, everything))
    rows += [fields(run, name) for name, (runs, _) in zip(by_cluster, answers, strict=True) for run in runs]
    failures = {name: failure for name, (_, failure) in zip(by_cluster, answers, strict=True) if failure}
    if as_json:
        print(json.dumps({"runs": rows}, indent=2))
    elif rows:
        columns = ("name", "cluster", "id", "state", "exit_code", "reason")
        print(table(("NAME", "CLUSTER", "ID", "STATE", "EXIT", "REASON"), [[row[c] for c in columns] for row in rows]))
    elif not failures:
        print("No runs yet. `gpuyard submit NAME` starts one.")
    for name, failure in failures.items():
        say(f"error: cluster `{name}`: {failure}")
    raise typer.Exit(1 if failures else 0)


def _runs_on_cluster(
    session: Session, workloads: Sequence[AnyWorkload], everything: bool
) -> tuple[list[Run], GpuyardError | None]:
    """Returns a cluster's error instead of raising it, so that the other clusters are still shown."""
    servers = [workload for workload in workloads if session.is_server(workload)]
    jobs = [workload.name for workload in workloads if not session.is_server(workload)]
    try:
        control = session.control(workloads[0].cluster)
        runs = control.runs_of(*jobs) if jobs else []
        latest = {run.name: run for run in runs}
        shown = [run for run in runs if everything or run.is_live or latest[run.name] is run]
        return [
            *control.visits,
            *shown,
            *filter(None, (session.control_of(server).state() for server in servers)),
        ], control.outage
    except GpuyardError as error:
        if not isinstance(error, UnreachableError):
            return [], error
        return [Run(workload.name, "", "unknown", "the cluster does not answer") for workload in workloads], error
