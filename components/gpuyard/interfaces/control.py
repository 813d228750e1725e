"""What the commands need of a kind of cluster, so that they behave the same on all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Identity, Job
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage.results import Fetched

Write = Callable[[bytes], object]


@dataclass(frozen=True)
class Visit:
    """A command in a workload's container."""

    words: Sequence[str]
    """With none, a shell."""
    terminal: bool = False
    node: int | None = 0
    """A rank, or None for every node."""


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
        """Set when the last listing was incomplete, since a part of the cluster didn't answer."""

    @abstractmethod
    def runs_of(self, *names: str) -> list[Run]:
        """Oldest first. The cluster is asked once, however many jobs there are."""

    def refreshed(self, run: Run) -> Run | None:
        """None while the cluster is silent about it."""
        found = next((now for now in self.runs_of(run.name) if now.id == run.id), None)
        return None if self.outage and (found is None or found.state == "unknown") else found

    @abstractmethod
    def confirm_current(self, job: Job) -> None:
        """Raises if the job on the cluster is behind the stack file, or lacks something that it needs."""

    def behind(self, job: Job) -> GpuyardError:
        """What `confirm_current` raises."""
        syncs = job.spec.code and self.cluster.spec.kind != "kubernetes"
        fix = self.run_up + (f" If only its code has changed, `gpuyard sync {job.name}` is enough." if syncs else "")
        return GpuyardError(f"{job.subject} on the cluster is behind the stack file, or was edited.", fix)

    @abstractmethod
    def submit(self, job: Job) -> str:
        """The run's id."""

    @abstractmethod
    def cancel(self, run: Run) -> None: ...

    @abstractmethod
    def log_reader(self, write: Write, point: int | None, tail: int | None) -> LogReader: ...

    @abstractmethod
    def visit(self, job: Job, visit: Visit, within: Run | None) -> int:
        """In that run if it can be joined, and else in a container of its own. Returns the exit status."""

    @abstractmethod
    def forwarded(self, run: Run, port: int, local_port: int) -> AbstractContextManager[int]:
        """A port on loopback that leads to the run's first node. Port 0 takes a free one."""

    @abstractmethod
    def fetch(self, job: Job, target: Path) -> Fetched:
        """Copies its OUTPUT_DIR."""


def parents_to_wait_for(name: str, parents: Iterable[str], runs: Iterable[Run]) -> list[Run]:
    """Ended ones are judged here: a scheduler that has forgotten a failed parent would start the child."""
    latest = {run.name: run for run in runs}
    for parent in parents:
        run = latest.get(parent)
        if run is None or not (run.is_live or run.state == "succeeded"):
            why = f"whose latest run, {run.id}, is {run.state}" if run else "which has not been submitted"
            raise GpuyardError(f"`{name}` comes after `{parent}`, {why}.", f"Run `gpuyard submit {parent} {name}`.")
    return [latest[parent] for parent in parents if latest[parent].is_live]


class ServerControl(ABC):
    """A service or a notebook that `up` starts. Making one asks the cluster nothing."""

    @abstractmethod
    def state(self) -> Run | None:
        """None if it is not on the cluster."""

    @abstractmethod
    def reached(
        self, forward: bool, local_port: int
    ) -> AbstractContextManager[tuple[str, Callable[[], object] | None]]:
        """Its URL and, if that needs a tunnel, a function that returns once the tunnel is lost."""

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
