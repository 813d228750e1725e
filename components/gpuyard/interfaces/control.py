"""What the commands need of a kind of cluster, so that they behave the same on all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuyard.findings import GpuyardError

if TYPE_CHECKING:
    from gpuyard.backends.maker import Maker
    from gpuyard.execution.declaration import Declaration
    from gpuyard.execution.launch import Launch
    from gpuyard.execution.needs import Artifacts
    from gpuyard.execution.run import Run
    from gpuyard.interfaces.scout import Scout
    from gpuyard.plan.model import AnyWorkload, Identity, Job, Plan, Request, Server
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.stack import Entry
    from gpuyard.storage.data.store import Store
    from gpuyard.storage.fetching.listing import Source
    from gpuyard.storage.place import Place
    from gpuyard.storage.records import Declarations, RecordFolder

Write = Callable[[bytes], object]


@dataclass(frozen=True)
class Visit:
    """A command in a workload's container."""

    words: Sequence[str]
    """With no words, the command is a shell."""
    terminal: bool = False
    node: int | None = 0
    """This is a node's rank, or None for every node."""


class BehindError(GpuyardError):
    """What Pulumi owns on the cluster is not what the stack file says, and `up` would mend that."""


@dataclass(frozen=True)
class KeptCode:
    """The code that a run was made of."""

    sums: Mapping[str, str]
    read: Callable[[Collection[str]], Mapping[str, bytes]]


@dataclass(frozen=True)
class Holder:
    """Anyone's workload on a cluster."""

    owner: str | None
    name: str
    state: str
    request: Request
    age_s: int | None = None
    """This is how long it has been running."""
    idle_s: int | None = None
    where: str | None = None


class LogReader(ABC):
    titles: Mapping[int, str] = {}
    """The heading of each point's lines has these values."""

    @abstractmethod
    def read(self, run: Run) -> bool:
        """Writes what is new since the last call, and says whether there was anything."""

    @property
    @abstractmethod
    def found_any(self) -> bool: ...


class JobControl(ABC):
    """A stack's jobs on one cluster."""

    artifacts: Artifacts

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
    def confirm_current(self, job: Job, but_for_code: bool = False) -> None:
        """Raises if the job on the cluster is behind the stack file, or lacks something that it needs."""

    @abstractmethod
    def provide(self, job: Job, maker: Maker) -> None:
        """Makes what one run needs and the stack doesn't declare here. A later `up` removes it once no run needs it."""

    def expect_a_submission(self, job: Job) -> None:
        """Starts in the background what one will have to wait for."""
        return

    @abstractmethod
    def data_stores(self, workload: AnyWorkload) -> AbstractContextManager[dict[str, Store]]:
        """Gives the stores that must have the workload's data, by the names that a user knows their machines by."""

    @abstractmethod
    def data_versions(self, job: Job) -> dict[str, str]:
        """Returns the version that each of the job's data sets has on the cluster."""

    @abstractmethod
    def scout(self, job: Job) -> Scout: ...

    def gpus_at_hand(self, job: Job) -> int | None:
        """Returns the GPUs of the machine that the job would get, where no site's rules can tell."""
        return None

    def behind(self, job: Job, other_fix: str = "") -> GpuyardError:
        cause = f"{job.subject} on the cluster is behind the stack file, or was edited."
        return BehindError(cause, f"{self.run_up} {other_fix}".rstrip())

    @abstractmethod
    def submit(self, job: Job, launch: Launch) -> str:
        """Keeps the job's code, submits a run that carries the token, writes its record, and returns its id."""

    @abstractmethod
    def repeat(self, run: Run, launch: Launch, maker: Maker) -> str:
        """Submits what that run was made of, or raises if any of it is gone."""

    @abstractmethod
    def declarations(self, name: str | None = None, run_id: str | None = None) -> Declarations:
        """Reads what the stack's runs were made of, also those of jobs that it no longer has."""

    def completed(self, runs: Sequence[Run]) -> list[Run]:
        """Adds what takes longer to learn than a listing should, of runs that the cluster itself has forgotten."""
        return list(runs)

    @abstractmethod
    def record_folders(self, runs: Sequence[Run]) -> AbstractContextManager[list[RecordFolder]]:
        """Gives the folders that have these runs' measurements, on machines that see their results too."""

    @abstractmethod
    def kept_code(self, run: Run, made: Declaration) -> KeptCode | None: ...

    @abstractmethod
    def forget_code(self, dry_run: bool) -> list[str]:
        """Removes the code that is kept for runs which have ended, and returns its names."""

    @abstractmethod
    def settle(self, name: str, token: str) -> str | None:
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

    @abstractmethod
    def holders(self, plan: Plan) -> list[Holder]:
        """Lists everyone's live workloads in the namespace, on the hosts or in the account."""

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
