"""What the commands need of a kind of cluster, so that they behave the same on all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuyard.findings import GpuyardError

if TYPE_CHECKING:
    from gpuyard.execution.run import Run
    from gpuyard.plan.model import AnyWorkload, Identity, Job, Plan, Server
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.stack import Entry
    from gpuyard.storage.place import Place
    from gpuyard.storage.results.listing import Source

Write = Callable[[bytes], object]


@dataclass(frozen=True)
class Visit:
    """A command in a workload's container."""

    words: Sequence[str]
    """With no words, the command is a shell."""
    terminal: bool = False
    node: int | None = 0
    """This is a node's rank, or None for every node."""


class LogReader(ABC):
    @abstractmethod
    def read(self, run: Run) -> bool:
        """Writes what is new since the last call, and says whether there was anything."""

    @property
    @abstractmethod
    def found_any(self) -> bool: ...


class JobControl(ABC):
    """A stack's jobs on one cluster."""

    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        self.cluster, self.identity = cluster, identity
        self.run_up = f"Run `pulumi up -s {identity.stack}`."
        self.outage: GpuyardError | None = None
        """This is set when the last listing was incomplete, since a part of the cluster didn't answer."""
        self.visits: list[Run] = []
        """The last listing also found these allocations of `gpuyard shell` and `gpuyard exec`."""

    @abstractmethod
    def runs_of(self, *names: str) -> list[Run]:
        """Returns the oldest first. The cluster is asked once, however many jobs there are."""

    def refreshed(self, run: Run) -> Run | None:
        """Returns the run as it is now, or None if the cluster doesn't answer."""
        found = next((now for now in self.runs_of(run.name) if now.id == run.id), None)
        return None if self.outage and (found is None or found.state == "unknown") else found

    @abstractmethod
    def confirm_current(self, job: Job) -> None:
        """Raises if the job on the cluster is behind the stack file, or lacks something that it needs."""

    def behind(self, job: Job, other_fix: str = "") -> GpuyardError:
        cause = f"{job.subject} on the cluster is behind the stack file, or was edited."
        return GpuyardError(cause, f"{self.run_up} {other_fix}".rstrip())

    @abstractmethod
    def submit(self, job: Job, token: str) -> str:
        """Submits a run that carries the token, and returns its id."""

    @abstractmethod
    def settle(self, job: Job, token: str) -> str | None:
        """Returns the id of the run that a submission which was cut off has made. If it made none, it never will."""

    @abstractmethod
    def cancel(self, run: Run) -> None:
        """It takes one of the `visits` too."""

    @abstractmethod
    def log_reader(self, write: Write, point: int | None, tail: int | None) -> LogReader: ...

    @abstractmethod
    def visit(self, job: Job, visit: Visit, within: Run | None) -> int:
        """Runs the command within that run if it can, and else in a new container. Returns the exit status."""

    @abstractmethod
    def forwarded(self, run: Run, port: int, local_port: int) -> AbstractContextManager[int]:
        """Gives a port on loopback that leads to the run's first node. Port 0 takes a free one."""

    @abstractmethod
    def results(self, job: Job, runs: Sequence[Run]) -> AbstractContextManager[list[Source]]:
        """Gives the folders that hold what the last of these runs, and those before it, have written."""

    @abstractmethod
    def clean(self, plan: Plan, cache: bool, dry_run: bool) -> tuple[list[str], list[str]]:
        """Returns what was removed, and what a live run holds."""

    def stop_notebook(self, run: Run) -> None:
        """Ends a notebook that is a job, so that it shows as stopped."""
        self.cancel(run)

    def notebook_address(self, run: Run) -> tuple[int, str] | None:
        """Returns the port and token of a notebook that is a job, once it answers."""
        return None

    def server(self, server: Server) -> ServerControl:
        """Only the back ends whose capabilities list servers are asked."""
        raise NotImplementedError

    def scripts(self, workload: AnyWorkload) -> list[tuple[Place, Iterable[str]]]:
        """Lists each folder that holds the workload's script, with the texts that count as current there."""
        title = self.cluster.spec.capabilities.title
        raise GpuyardError(f"On {title}, the code of {workload.subject} goes with `pulumi up`.", self.run_up)


class ServerControl(ABC):
    """A service or a notebook that `up` starts. The constructor asks the cluster nothing."""

    @abstractmethod
    def state(self) -> Run | None:
        """Returns None if the server is not on the cluster."""

    @abstractmethod
    def reached(
        self, forward: bool, local_port: int
    ) -> AbstractContextManager[tuple[str, Callable[[], object] | None]]:
        """Gives its URL and, if that needs a tunnel, a function that returns once the tunnel is lost."""

    @abstractmethod
    def show_log(self, follow: bool, tail: int | None) -> int: ...

    @abstractmethod
    def visit(self, visit: Visit) -> int: ...

    @abstractmethod
    def stop(self) -> None:
        """Frees its GPUs, and leaves a marker so that `up` leaves it stopped."""

    @abstractmethod
    def start(self, report: Callable[[str], None]) -> None:
        """Returns once it answers."""
