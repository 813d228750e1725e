"""What a batch scheduler's back end provides: text to send, and readers of what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuyard.execution.run import RunState
from gpuyard.findings import Finding
from gpuyard.plan.model import Job, Plan


@dataclass(frozen=True)
class Sighting:
    """What the scheduler says of a job, or of some points of an array."""

    id: str
    state: RunState
    reason: str | None = None
    exit_code: int | None = None
    tag: str = ""


class Scheduler(ABC):
    template: str
    most_points: int
    unconfigured: tuple[str, ...] = ()
    """What its commands say on a machine that belongs to no cluster."""
    silent: tuple[str, ...]
    """What they say when its server doesn't answer."""

    @abstractmethod
    def check(self, plan: Plan) -> Iterator[Finding]: ...

    @abstractmethod
    def directives(self, job: Job, folder: str, tag: str) -> list[str]:
        """The script's lines."""

    def template_values(self, job: Job) -> dict[str, object]:
        return {}

    @abstractmethod
    def log_pattern(self, name: str, job_id: str, point: int | None = None) -> str:
        """Shell patterns for its files in <dir>/logs, or for those of one point of an array."""

    @abstractmethod
    def submit(self, script: str, after: Sequence[str] = ()) -> str:
        """Shell that submits the script at this quoted path, and sets `id`. It exits if that is refused."""

    @abstractmethod
    def cancel(self, ids: Sequence[str]) -> str: ...

    @abstractmethod
    def live_query(self) -> str:
        """Shell that lists the user's jobs, and fails if the scheduler doesn't answer."""

    @abstractmethod
    def read_live(self, text: str) -> list[Sighting]: ...

    @abstractmethod
    def history_query(self, ids: Sequence[str]) -> str:
        """Shell that prints what is remembered of finished jobs, which may be nothing."""

    @abstractmethod
    def read_history(self, text: str) -> list[Sighting]: ...

    @abstractmethod
    def interactive(self, job: Job, script: str, tag: str, terminal: bool) -> str:
        """Shell that runs the script at this quoted path in a new allocation, with its output on ours."""

    def join(self, job_id: str, script: str, terminal: bool) -> str | None:
        """The same within a running job, where the scheduler can."""
        return None
