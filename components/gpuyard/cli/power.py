"""The commands that free a workload's GPUs and take them again: `stop` and `start`."""

from collections.abc import Callable, Sequence
from typing import cast

from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.cli.submitting import submit_job
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.model import AnyWorkload, Job


def _chosen(session: Session, names: Sequence[str] | None) -> list[AnyWorkload]:
    """Jobs are chosen only by name, since starting one spends allocation."""
    chosen: list[AnyWorkload] = [session.one(name) for name in names] if names else [*session.servers]
    if not chosen:
        session.plan.raise_errors()
        raise GpuyardError("The stack has no service or notebook that `up` starts.", "Name a workload.")
    return chosen


def _live_runs(control: JobControl, job: str) -> list[Run]:
    runs = control.runs_of(job)
    if control.outage:
        raise control.outage
    return [run for run in runs if run.is_live]


def stop(names: options.Names = None, stack: options.Stack = None, cluster: options.Cluster = None) -> None:
    """Stop notebooks and services. Their GPUs are free, their files stay, and `pulumi up` leaves them stopped."""
    session = Session(stack, cluster)
    for workload in _chosen(session, names):
        control = session.control(workload.cluster)
        if session.is_server(workload):
            session.control_of(workload).stop()
        else:
            for run in _live_runs(control, workload.name):
                (control.stop_notebook if workload.notebook else control.cancel)(run)
        print(f"Stopped {workload.shown_name}.")


def start(names: options.Names = None, stack: options.Stack = None, cluster: options.Cluster = None) -> None:
    """Start notebooks and services again. A job that is named is submitted, unless a run of it is live."""
    session = Session(stack, cluster, must_be_valid=True)
    for workload in _chosen(session, names):
        control = session.control(workload.cluster)
        if session.is_server(workload):
            session.control_of(workload).start(_say_each_once())
            print(f"Started {workload.shown_name}.")
        elif live := _live_runs(control, workload.name):
            print(f"{workload.name}@{live[-1].id} is {live[-1].state}.")
        else:
            job = cast(Job, workload)
            control.confirm_current(job)
            print(f"Submitted {job.name}@{submit_job(session, job)}.")


def _say_each_once() -> Callable[[str], None]:
    said: set[str] = set()

    def report(text: str) -> None:
        if text not in said:
            said.add(text)
            say(text)

    return report
