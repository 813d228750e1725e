"""The commands about runs: `submit`, `status`, `logs` and `cancel`."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, describe, narrator, say
from gpuyard.cli.table import table
from gpuyard.findings import GpuyardError
from gpuyard.plan.order import parents_first

if TYPE_CHECKING:
    from gpuyard.backends.batch.control import BatchControl
    from gpuyard.backends.batch.run_state import Run


def _fields(run: "Run", cluster: str) -> dict[str, object]:
    known = {key: getattr(run, key) or None for key in ("id", "state", "reason")}
    return {"name": run.name, "cluster": cluster, **known, "exit_code": run.exit_code}


def submit(
    names: Annotated[list[str], typer.Argument(help="Jobs. One that comes after another is submitted after it.")],
    stack: options.Stack = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the end, and fail if a run does.")] = False,
    as_json: options.Json = False,
) -> None:
    """Start a run of a job, and print its id."""
    from gpuyard.backends.batch.run_state import Run

    session = Session(stack, must_be_valid=True)
    jobs = [(job, session.control(job.cluster.name)) for job in parents_first(map(session.job, names))]
    for job, control in jobs:
        control.confirm_current(job)
    runs = []
    for job, control in jobs:
        runs.append((Run(job.name, control.submit(job), "queued"), control))
        if not as_json:
            print(runs[-1][0].id, flush=True)
    if wait:
        runs = [(_waited_for(run, control), control) for run, control in runs]
    if as_json:
        print(json.dumps({"runs": [_fields(run, control.cluster.name) for run, control in runs]}, indent=2))
    raise typer.Exit(1 if any(run.state not in ("queued", "succeeded", "stopped") for run, _ in runs) else 0)


def _waited_for(run: "Run", control: "BatchControl") -> "Run":
    from gpuyard.backends.batch.logs import watch

    narrate = narrator()
    narrate(ended := watch(run, control.refreshed, narrate))
    return ended


def status(
    names: options.Names = None,
    stack: options.Stack = None,
    everything: Annotated[bool, typer.Option("--all", help="Earlier runs too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show each job's latest run and all that are live, with the scheduler's reason for any wait."""
    session = Session(stack)
    if not (session.jobs or session.servers):
        session.raise_errors()
    failures: list[GpuyardError] = []
    rows = list(_status_rows(session, names or [*session.jobs, *session.servers], everything, failures))
    if as_json:
        print(json.dumps({"runs": rows}, indent=2))
    elif rows:
        columns = ("name", "cluster", "id", "state", "exit_code", "reason")
        print(table(("NAME", "CLUSTER", "ID", "STATE", "EXIT", "REASON"), [[row[c] for c in columns] for row in rows]))
    elif not failures:
        print("No runs yet. `gpuyard submit NAME` starts one.")
    for failure in failures:
        say(f"error: {failure}")
    raise typer.Exit(1 if failures else 0)


def _status_rows(
    session: Session, targets: Sequence[str], everything: bool, failures: list[GpuyardError]
) -> Iterator[dict[str, object]]:
    """A cluster that fails doesn't hide the others."""
    from gpuyard.backends.batch.run_state import Run
    from gpuyard.backends.kubernetes.control import state_of

    for target in (target for target in targets if "@" in target):
        job, _, (run, *_) = session.runs(target)
        yield _fields(run, job.cluster.name)
    jobs = [session.job(name) for name in targets if "@" not in name and name not in session.servers]
    for cluster in dict.fromkeys(job.cluster.name for job in jobs):
        try:
            control = session.control(cluster)
            runs = control.runs_of(*(job.name for job in jobs if job.cluster.name == cluster))
        except GpuyardError as error:
            failures.append(error)
            continue
        failures += filter(None, [control.runs.outage])
        latest = {run.name: run for run in runs}
        yield from (_fields(run, cluster) for run in runs if everything or run.is_live or latest[run.name] is run)
    for server in (session.servers[name] for name in targets if name in session.servers):
        try:
            if found := state_of(server):
                yield _fields(Run(server.name, *found), server.cluster.name)
        except GpuyardError as error:
            failures.append(error)


def logs(
    target: options.Target,
    stack: options.Stack = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for the start, and go on to the end.")] = False,
    tail: Annotated[int | None, typer.Option(min=0, help="Start this many lines from the end.")] = None,
    point: Annotated[int | None, typer.Option(min=0, help="Only this point of an array or a sweep.")] = None,
) -> None:
    """Print a workload's log."""
    from gpuyard.backends.batch.logs import LogReader, watch

    def show(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def each_second(run: "Run") -> None:
        if not reader.read(run) and run.state == "queued":
            narrate(run)

    session = Session(stack)
    if server := session.server(target):
        os.execvp("kubectl", server.logs_command(follow, tail))
    job, control, runs = session.runs(target)
    if not runs:
        raise control.runs.outage or GpuyardError(f"`{job.name}` has no runs.", f"Run `gpuyard submit {job.name}`.")
    reader, run, narrate = LogReader(control.queue, show, point, tail), runs[-1], narrator()
    if follow:
        may_be_live = run.state == "unknown" and control.runs.outage
        run = watch(replace(run, state="running") if may_be_live else run, control.refreshed, each_second)
    reader.read(run)
    if follow or not reader.found_any:
        say(describe(run) + ("" if reader.found_any else " It has no log."))


def cancel(
    target: options.Target,
    stack: options.Stack = None,
    everything: Annotated[bool, typer.Option("--all", help="Every live run of the job.")] = False,
) -> None:
    """Cancel a run that is queued or running."""
    job, control, runs = Session(stack).runs(target)
    if control.runs.outage:
        raise control.runs.outage
    live = [run for run in runs if run.is_live]
    if not live:
        raise GpuyardError(f"`{target}` has no run that is queued or running.", "See `gpuyard status`.")
    if len(live) > 1 and not everything:
        ids = ", ".join(run.id for run in live)
        answer = typer.prompt(f"Which of {ids}, or all?", err=True).strip() if sys.stdin.isatty() else None
        live = [run for run in live if answer in (run.id, "all")]
        if not live:
            fix = f"Name one, as in `{job.name}@{ids.rpartition(' ')[2]}`, or add --all."
            raise GpuyardError(f"`{job.name}` has several live runs: {ids}. None was cancelled.", fix)
    for run in live:
        control.runs.cancel(run)
        print(f"Cancelled {run.name}@{run.id}.")
