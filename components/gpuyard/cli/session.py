"""From the names on a command line to workloads, their clusters and their runs."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

from gpuyard.cli import one_run
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError, errors_in, suggest
from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.control import JobControl, ServerControl
from gpuyard.offline import checked
from gpuyard.plan.model import AnyWorkload, Job, Plan, Server
from gpuyard.plan.planner import make_plan
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.project import find_stack
from gpuyard.spec.stack import Entry


def say(text: str) -> None:
    """Prints to standard error, since standard output is for what a program would read."""
    print(text, file=sys.stderr, flush=True)


class NoSuchRunError(GpuyardError):
    pass


class Session:
    def __init__(
        self, stack: str | None, cluster: str | None = None, must_be_valid: bool = False, about: str = ""
    ) -> None:
        """Errors in the file are raised only with `must_be_valid`, so that a user can still reach what is running.

        The command is sure to ask the cluster of the job that it is `about`.
        """
        plan = make_plan(find_stack(stack))
        _log_in_ahead(plan, about.partition("@")[0], cluster)
        self.plan = checked(plan)
        names = [entry.name for entry in self.clusters([cluster] if cluster else None)]
        self._only = names[0] if cluster else None
        self.jobs = [job for job in self.plan.jobs if job.cluster.name in names]
        servers = (server for server in self.plan.servers if server.cluster.name in names)
        self.servers = [each for each in servers if each.request.kind in each.cluster.spec.capabilities.honoured]
        self.workloads: list[AnyWorkload] = [*self.jobs, *self.servers]
        self._controls: dict[str, JobControl] = {}
        if must_be_valid:
            self.plan.raise_errors()

    def clusters(self, names: Sequence[str] | None) -> list[Entry[Cluster]]:
        known = {name: entry for name, entry in self.plan.stack.clusters.items() if not entry.spec.lacks_an_address}
        if one_run.HERE in (names or ()):
            known.setdefault(one_run.HERE, one_run.this_machine(self.plan))
        for name in names or ():
            if name not in known:
                self.plan.raise_errors()
                raise GpuyardError(f"The stack has no cluster `{name}`.", suggest(name, known, "Or declare it."))
        return [known[name] for name in names or known]

    def places_of(self, name: str | None) -> list[Entry[Cluster]]:
        """Returns the clusters that may have runs of this job, or of any. The stack may no longer have the job."""
        if self._only:
            return self.clusters([self._only])
        own = [job.cluster.name for job in self.jobs if job.name == name] or [
            entry.name for entry in self.clusters(None)
        ]
        return self.clusters(
            list(dict.fromkeys([*own, *(cluster for job, cluster in self.moves if name in (None, job))]))
        )

    @cached_property
    def moves(self) -> list[tuple[str, str]]:
        """Lists the jobs that `run --cluster` has taken elsewhere, each with that cluster."""
        declared, clusters = {job.full_name for job in self.plan.jobs}, {one_run.HERE, *self.plan.stack.clusters}
        names = {job.name for job in self.plan.jobs}
        return [
            (name, cluster)
            for name, cluster in one_run.moves(self.plan.stack.file)
            if name in names
            and cluster in clusters
            and f"{name}@{cluster}" not in declared
            and self._only in (None, cluster)
        ]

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
        """Returns all of a job's runs for NAME, oldest first, and one for NAME@ID."""
        name = target.partition("@")[0]
        jobs = [job for job in self.plan.jobs if job.name == name] or [self.job(name)]
        control, runs = self.located(target, with_visits)
        if job := next((job for job in jobs if job.cluster.name == control.cluster.name), None):
            return job, control, runs
        _, moved = one_run.planned(self.plan, jobs[0], control.cluster, one_run.adapted(jobs[0], control.cluster))
        return moved or replace(jobs[0], cluster=control.cluster), control, runs

    def located(self, target: str, with_visits: bool = False) -> tuple[JobControl, list[Run]]:
        """An id's server can be left out. A job on several clusters needs no `--cluster` while only one has such runs.

        Where `run --cluster` has moved it, the cluster of its live or else its latest run is meant.
        """
        name, _, wanted = target.partition("@")
        found, controls = [], [self.control(cluster) for cluster in self.places_of(name)]
        for control in controls:
            runs = control.runs_of(name)
            runs = [*control.visits, *runs] if with_visits else runs
            runs = [run for run in runs if not wanted or wanted in (run.id, run.short_id)]
            found += [(control, runs)] if runs or control.outage else []
        moved = {cluster for job, cluster in self.moves if job == name}
        own = [
            control.cluster.name
            for control in ([each for each, _ in found] or controls)
            if control.cluster.name not in moved
        ]
        is_unclear = own[1:] or (wanted and found[1:])
        if (found or not wanted) and is_unclear and (found or any(job.name == name for job in self.jobs)):
            choices = " or ".join(f"`--cluster {control.cluster.name}`" for control in controls)
            raise GpuyardError(f"`{target}` is on several clusters.", f"Add {choices}.")
        control, runs = max(found, key=lambda each: _recency(each[1])) if found else (controls[0], [])
        if wanted and not runs:
            raise control.outage or NoSuchRunError(
                f"`{name}` has no run {wanted}.", f"See `gpuyard status --all {name}`."
            )
        return control, runs


def _log_in_ahead(plan: Plan, name: str, cluster: str | None) -> None:
    """A login takes about as long as the rest of a command's start, so the two go on side by side."""
    found = [job.cluster for job in plan.jobs if job.name == name and cluster in (None, job.cluster.name)]
    if len(found) == 1 and not found[0].spec.lacks_an_address and not errors_in(plan.findings):
        backend_of(found[0].spec.kind).log_in_ahead(found[0])


def _recency(runs: Sequence[Run]) -> tuple[bool, int]:
    return any(run.is_live for run in runs), max((run.submitted or 0 for run in runs), default=0)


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
