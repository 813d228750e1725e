"""The commands about runs: `submit`, `logs` and `cancel`."""

import json
import sys
from dataclasses import replace
from typing import Annotated

import typer

from gpuyard.cli import options, preflight
from gpuyard.cli.following import show_log
from gpuyard.cli.session import Session, narrator, say
from gpuyard.cli.status import fields
from gpuyard.cli.submitting import submit_job
from gpuyard.execution.run import VISIT, Run, watch
from gpuyard.execution.settings import has_points
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.arguments import with_arguments
from gpuyard.plan.model import Job
from gpuyard.plan.order import parents_first


def submit(
    names: options.Jobs,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the end, and fail if a run does.")] = False,
    as_json: options.Json = False,
    arguments: Annotated[list[str] | None, typer.Option("--arg", help="An argument for a `script`; repeat it.")] = None,
    no_preflight: preflight.Skipped = False,
) -> None:
    """Start a run of a job, and print its id."""
    session = Session(stack, cluster, must_be_valid=True, about=names[0])
    jobs = [(job, session.control(job.cluster)) for job in parents_first(map(session.job, names))]
    for job, control in jobs:
        if arguments and not job.script:
            raise GpuyardError(f"{job.subject} has no `script` to take arguments.", "Leave out --arg.")
        control.confirm_current(job)
        _warn_of_a_shared_folder(control, job)
        if not (no_preflight or job.notebook):
            preflight.only_tell(session, with_arguments(job, arguments or ()))
    runs = []
    for job, _ in jobs:
        run_id = submit_job(session, with_arguments(job, arguments or ()))
        runs.append((Run(job.name, run_id, "queued", scheduler_ids=(run_id,)), session.control(job.cluster)))
        if not as_json:
            print(runs[-1][0].id, flush=True)
    for index, (run, control) in enumerate(runs if wait else ()):
        narrate = narrator()
        narrate(ended := watch(run, control.refreshed, narrate))
        runs[index] = (ended, control)
    if as_json:
        print(json.dumps({"runs": [fields(run, control.cluster.name) for run, control in runs]}, indent=2))
    raise typer.Exit(1 if any(run.state not in ("queued", "succeeded", "stopped") for run, _ in runs) else 0)


def _warn_of_a_shared_folder(control: JobControl, job: Job) -> None:
    live = [run for run in control.runs_of(job.name) if run.is_live and "RUN_ID" not in (job.spec.output or "")]
    for run in reversed(live):
        made = control.declarations(run.name, run.id).get((run.name, run.id))
        if not (made and made.is_own):
            say(f"warning: {run.name}@{run.id} is {run.state}, and writes to the same folder.")
            say("  fix: Use `gpuyard run`, which gives each run a folder of its own.")
            return


def logs(
    target: options.Target,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for the start, and go on to the end.")] = False,
    tail: Annotated[int | None, typer.Option(min=0, help="Start this many lines from the end.")] = None,
    point: Annotated[int | None, typer.Option(min=0, help="Only this point of an array or a sweep.")] = None,
) -> None:
    """Print a workload's log."""

    session = Session(stack, cluster, about=target)
    if server := session.server(target):
        raise typer.Exit(server.show_log(follow, tail))
    job, control, runs = session.runs(target)
    if not runs:
        raise control.outage or GpuyardError(f"`{job.name}` has no runs.", f"Run `gpuyard submit {job.name}`.")
    run = runs[-1]
    made = control.declarations(run.name, run.id).get((run.name, run.id)) if point is None and has_points(job) else None
    if follow and run.state == "unknown" and control.outage:
        run = replace(run, state="running")
    show_log(control, run, made, follow, point, tail)


def cancel(
    target: options.Target,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    everything: Annotated[bool, typer.Option("--all", help="Every live run of the job.")] = False,
) -> None:
    """Cancel a run that is queued or running."""
    job, control, runs = Session(stack, cluster, about=target).runs(target, with_visits=True)
    live = [run for run in runs if run.is_live]
    if not everything:
        live = [run for run in live if run.reason != VISIT] or live
    if control.outage and not live:
        raise control.outage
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
        control.cancel(run)
        print(f"Cancelled {run.name}@{run.id}.")
