"""The `status` command."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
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
from gpuyard.spec.units import format_duration

Row = dict[str, object]
_MOST_CAUSES = 10


def fields(run: Run, cluster: str) -> Row:
    known = {key: getattr(run, key) or None for key in ("id", "state", "reason")}
    return {"name": run.name, "cluster": cluster, **known, "exit_code": run.exit_code, **_times(run), "gpus": run.gpus}


def _times(run: Run) -> Row:
    end = int(time.time()) if run.is_live else run.ended
    wait, elapsed = (
        (last - first if first and last else None)
        for first, last in ((run.submitted, run.started or end), (run.started, end))
    )
    return {"wait_s": wait and max(wait, 0), "elapsed_s": elapsed and max(elapsed, 0)}


def _with_causes(session: Session, rows: list[tuple[Run, str]]) -> list[Row]:
    """Reading a log takes a moment, so only the latest failures get their cause."""
    jobs = {job.name for job in session.plan.jobs}
    failed = [(run, name) for run, name in rows if run.state == "failed" and run.name in jobs][-_MOST_CAUSES:]
    causes = {}
    if failed:
        from gpuyard.cli.why import short_cause

        found = side_by_side(failed, lambda each: short_cause(session.control(session.clusters([each[1]])[0]), each[0]))
        causes = dict(zip(failed, found, strict=True))
    return [fields(*each) | {"cause": causes.get(each)} for each in rows]


def _line(row: Row) -> list[object]:
    durations = [
        format_duration(seconds) if isinstance(seconds := row[key], int) else None for key in ("wait_s", "elapsed_s")
    ]
    reason, cause = (str(row[key] or "") for key in ("reason", "cause"))
    said = "; ".join(filter(None, (cause * (cause not in reason), reason)))
    return [*(row[key] for key in ("name", "cluster", "id", "state", "exit_code", "gpus")), *durations, said or None]


def status(
    names: options.Names = None,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    everything: Annotated[bool, typer.Option("--all", help="Earlier runs too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show each workload's latest run and all that are live, with the reason for any wait."""
    session = Session(stack, cluster)
    if not session.workloads and not session.moves:
        session.plan.raise_errors()
    found = []
    for job, _, (run, *_) in (session.runs(target, with_visits=True) for target in names or () if "@" in target):
        found.append((run, job.cluster.name))
    jobs, plain = {job.name: job for job in session.plan.jobs}, [name for name in names or () if "@" not in name]
    moved = [
        replace(jobs[name], cluster=session.clusters([to])[0])
        for name, to in session.moves
        if not names or name in plain
    ]
    declared = (name for name in plain if not cluster or name not in dict(session.moves))
    chosen = [*([found for name in declared for found in session.named(name)] if names else session.workloads), *moved]
    by_cluster: dict[str, list[AnyWorkload]] = {}
    for workload in chosen:
        by_cluster.setdefault(workload.cluster.name, []).append(workload)
    answers = side_by_side(by_cluster.values(), lambda here: _runs_on_cluster(session, here, everything))
    found += [(run, name) for name, (runs, _) in zip(by_cluster, answers, strict=True) for run in runs]
    rows = _with_causes(session, found)
    failures = {name: failure for name, (_, failure) in zip(by_cluster, answers, strict=True) if failure}
    if as_json:
        print(json.dumps({"runs": rows}, indent=2))
    elif rows:
        print(
            table(
                ("NAME", "CLUSTER", "ID", "STATE", "EXIT", "GPUS", "WAIT", "ELAPSED", "REASON"), list(map(_line, rows))
            )
        )
    elif not failures:
        print("No runs yet. `gpuyard run NAME` starts one.")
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
