"""From the names on a command line to workloads, their clusters and their runs."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import cast

from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError, suggest
from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.control import JobControl, ServerControl
from gpuyard.offline import checked_plan
from gpuyard.plan.model import AnyWorkload, Job, Server
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.project import find_stack
from gpuyard.spec.stack import Entry


def say(text: str) -> None:
    """Prints to standard error, since standard output is for what a program would read."""
    print(text, file=sys.stderr, flush=True)


class Session:
    def __init__(self, stack: str | None, cluster: str | None = None, must_be_valid: bool = False) -> None:
        """Errors in the file are raised only with `must_be_valid`, so that a user can still reach what is running."""
        self.plan = checked_plan(find_stack(stack))
        self._only = cluster
        names = [entry.name for entry in self.clusters([cluster] if cluster else None)]
        self.jobs = [job for job in self.plan.jobs if job.cluster.name in names]
        servers = (server for server in self.plan.servers if server.cluster.name in names)
        self.servers = [each for each in servers if each.request.kind in each.cluster.spec.capabilities.honoured]
        self.workloads: list[AnyWorkload] = [*self.jobs, *self.servers]
        self._controls: dict[str, JobControl] = {}
        if must_be_valid:
            self.plan.raise_errors()

    def clusters(self, names: Sequence[str] | None) -> list[Entry[Cluster]]:
        known = {name: entry for name, entry in self.plan.stack.clusters.items() if not entry.spec.lacks_an_address}
        for name in names or ():
            if name not in known:
                self.plan.raise_errors()
                raise GpuyardError(f"The stack has no cluster `{name}`.", suggest(name, known, "Or declare it."))
        return [known[name] for name in names or known]

    def named(self, name: str) -> list[AnyWorkload]:
        """Returns the workload of this name on each of its clusters."""
        if found := [workload for workload in self.workloads if workload.name == name]:
            return found
        self.plan.raise_errors()
        where = f" on `{self._only}`" if self._only else ""
        cause = f"The stack `{self.plan.identity.stack}` has no workload `{name}`{where}."
        raise GpuyardError(cause, suggest(name, (workload.name for workload in self.workloads), "Or declare it."))

    def one(self, name: str) -> AnyWorkload:
        first, *others = found = self.named(name)
        if others:
            choices = " or ".join(f"`--cluster {workload.cluster.name}`" for workload in found)
            raise GpuyardError(f"`{name}` is on several clusters.", f"Add {choices}.")
        return first

    def is_server(self, workload: AnyWorkload) -> bool:
        return any(workload is server for server in self.servers)

    def job(self, name: str) -> Job:
        if self.is_server(found := self.one(name)):
            raise GpuyardError(f"{found.subject} has no runs.", "Use `gpuyard start` and `gpuyard stop`.")
        return cast(Job, found)

    def server(self, name: str) -> ServerControl | None:
        """Returns None if the name is not that of a service or a notebook that `up` starts."""
        is_server = any(server.name == name for server in self.servers)
        return self.control_of(self.one(name)) if is_server else None

    def control_of(self, server: AnyWorkload) -> ServerControl:
        return self.control(server.cluster).server(cast(Server, server))

    def control(self, cluster: Entry[Cluster], anew: bool = False) -> JobControl:
        """`anew` leaves a connection that was lost, for another."""
        if anew or cluster.name not in self._controls:
            self._controls[cluster.name] = backend_of(cluster.spec.kind).control(cluster, self.plan.identity)
        return self._controls[cluster.name]

    def runs(self, target: str, with_visits: bool = False) -> tuple[Job, JobControl, list[Run]]:
        """Returns all of a job's runs for NAME, oldest first, and one for NAME@ID. An id's server can be left out.

        A job on several clusters needs no `--cluster` while only one of them has such runs.
        """
        name, _, wanted = target.partition("@")
        found = []
        for job in (cast(Job, workload) for workload in self.named(name) if not self.is_server(workload)):
            control = self.control(job.cluster)
            runs = control.runs_of(name)
            runs = [*control.visits, *runs] if with_visits else runs
            runs = [run for run in runs if not wanted or wanted in (run.id, re.split(r"[.\[]", run.id)[0])]
            found += [(job, control, runs)] if runs or control.outage else []
        job, control, runs = found[0] if len(found) == 1 else (self.job(name), self.control(self.job(name).cluster), [])
        if wanted and not runs:
            raise control.outage or GpuyardError(
                f"`{name}` has no run {wanted}.", f"See `gpuyard status --all {name}`."
            )
        return job, control, runs


def describe(run: Run) -> str:
    details = "; ".join(filter(None, (f"exit status {run.exit_code}" if run.exit_code else None, run.reason)))
    verb = "is " if run.is_live or run.state == "unknown" else "was " if run.state in ("cancelled", "stopped") else ""
    return f"{run.name}@{run.id} {verb}{run.state}" + (f" ({details})." if details else ".")


def narrator() -> Callable[[Run], None]:
    """Returns a function that prints the state of a run each time that it changes."""
    last = ""

    def narrate(run: Run) -> None:
        nonlocal last
        if (now := describe(run)) != last:
            say(last := now)

    return narrate
