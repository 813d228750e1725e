"""From the names on a command line to workloads, their clusters and their runs."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gpuyard.backends.render import checked_plan
from gpuyard.findings import GpuyardError, InputError, errors_in, suggest
from gpuyard.plan.model import Job
from gpuyard.spec.project import find_stack

# The commands that work offline don't pay for importing the rest.
if TYPE_CHECKING:
    from gpuyard.backends.batch.control import BatchControl
    from gpuyard.backends.batch.run_state import Run
    from gpuyard.backends.kubernetes.control import RunningServer


def say(text: str) -> None:
    """To the person. Standard output is for what a program would read."""
    print(text, file=sys.stderr, flush=True)


class Session:
    def __init__(self, stack: str | None, must_be_valid: bool = False) -> None:
        """Otherwise a fault elsewhere in the file doesn't stand between a user and what is running."""
        self.plan = checked_plan(find_stack(stack))
        self.jobs = {job.name: job for job in self.plan.jobs if job.cluster.spec.is_batch and job.cluster.spec.ssh}
        self.servers = {server.name: server for server in self.plan.servers if not server.cluster.spec.is_batch}
        self._controls: dict[str, BatchControl] = {}
        if must_be_valid:
            self.raise_errors()

    def raise_errors(self) -> None:
        if errors := errors_in(self.plan.findings):
            raise InputError(*errors)

    def job(self, name: str) -> Job:
        if name in self.jobs:
            return self.jobs[name]
        if name in self.servers:
            raise GpuyardError(f"{self.servers[name].subject} has no runs.", "`pulumi up` starts and stops it.")
        self.raise_errors()
        cause = f"The stack `{self.plan.identity.stack}` has no workload `{name}`."
        raise GpuyardError(cause, suggest(name, [*self.jobs, *self.servers], "Or declare it."))

    def server(self, name: str) -> "RunningServer | None":
        from gpuyard.backends.kubernetes.control import RunningServer

        return RunningServer(self.servers[name]) if name in self.servers else None

    def control(self, cluster: str) -> "BatchControl":
        from gpuyard.backends.batch.control import BatchControl

        if cluster not in self._controls:
            self._controls[cluster] = BatchControl(self.plan.stack.clusters[cluster], self.plan.identity)
        return self._controls[cluster]

    def batch_clusters(self, names: Sequence[str] | None) -> list[str]:
        known = [name for name, entry in self.plan.stack.clusters.items() if entry.spec.is_batch and entry.spec.ssh]
        for name in names or ():
            if name not in known:
                self.raise_errors()
                raise GpuyardError(f"The stack has no batch cluster `{name}`.", suggest(name, known, "Or declare it."))
        return list(names or known)

    def runs(self, target: str) -> tuple[Job, "BatchControl", "list[Run]"]:
        """For NAME all of the job's, oldest first; for NAME@ID that one. An id's server can be left out."""
        name, _, wanted = target.partition("@")
        job = self.job(name)
        control = self.control(job.cluster.name)
        runs = control.runs_of(name)
        if not wanted:
            return job, control, runs
        if chosen := [run for run in runs if wanted in (run.id, re.split(r"\D", run.id)[0])]:
            return job, control, chosen
        raise control.runs.outage or GpuyardError(
            f"`{name}` has no run {wanted}.", f"See `gpuyard status --all {name}`."
        )


def describe(run: "Run") -> str:
    details = "; ".join(filter(None, (f"exit status {run.exit_code}" if run.exit_code else None, run.reason)))
    verb = "is " if run.is_live or run.state == "unknown" else "was " if run.state in ("cancelled", "stopped") else ""
    return f"{run.name}@{run.id} {verb}{run.state}" + (f" ({details})." if details else ".")


def narrator() -> Callable[["Run"], None]:
    """Says how a run is doing, each time that changes."""
    last = ""

    def narrate(run: "Run") -> None:
        nonlocal last
        if (now := describe(run)) != last:
            say(last := now)

    return narrate
