"""A batch scheduler runs nothing itself: it gives shell to send, and reads what comes back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from gpuyard import kinds
from gpuyard.findings import Finding, GpuyardError

if TYPE_CHECKING:
    from gpuyard.discovery.answers import Answers
    from gpuyard.discovery.draft import Survey
    from gpuyard.doctor.check import Check
    from gpuyard.execution.run import QueueEntry
    from gpuyard.importer.draft import Dialect
    from gpuyard.interfaces.control import Holder
    from gpuyard.interfaces.scout import Outlook
    from gpuyard.plan.model import Job, Plan
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.job_script import ScriptRequest


class Scheduler(ABC):
    """The folder shell/ beside its module holds its part of a script. docs/adding-a-site.md lists the functions."""

    directive_mark: str
    submit_program: str
    cancel_program: str
    most_points: int
    """An array can have no more points than this."""
    mpi_flavours: tuple[str, ...] = ("mpirun",)
    """`mpi: true` tries these, unless the cluster has a list. All but `mpirun` go to `gpuyard_launch_mpi`."""
    unconfigured: tuple[str, ...] = ()
    """Its commands say one of these on a machine that belongs to no cluster."""
    silent: tuple[str, ...] = ()
    """They say one of these when its server doesn't answer."""
    doctor_questions: Mapping[str, str] = {}
    """`gpuyard doctor` runs this shell on the login node, and gives the answers to `doctor`."""

    def check(self, plan: Plan) -> Iterator[Finding]:
        """Finds what it would refuse or misread."""
        yield from ()

    @abstractmethod
    def directives(self, job: Job, folder: str, tag: str) -> list[str]:
        """The job's request as options, each for a line after `directive_mark`."""

    def read_script(self, text: str, file: str, cluster: Cluster) -> ScriptRequest | None:
        """Reads the directives of a job's `script`, if it can. `directives` must then repeat them."""
        return None

    def script_values(self, job: Job) -> dict[str, str | int]:
        """Its own shell reads each of these as `gpuyard_NAME`."""
        return {}

    @abstractmethod
    def log_pattern(self, name: str, job_id: str, point: int | None = None) -> str:
        """Shell patterns for a job's files in <dir>/logs, or for those of one point of an array."""

    @abstractmethod
    def submit(self, script: str, after: Sequence[str] = (), even_if_failed: bool = False) -> str:
        """Shell that submits the script at this quoted path, and sets `id`. It exits if that is refused."""

    @abstractmethod
    def cancel(self, ids: Sequence[str], member: str = "") -> str:
        """`member` is what its own entries for these ids have under that name."""

    @abstractmethod
    def live_query(self) -> str:
        """Shell that lists the user's jobs, and fails if the scheduler doesn't answer."""

    @abstractmethod
    def read_live(self, text: str) -> list[QueueEntry]: ...

    def holders_query(self, accounts: Sequence[str], cluster: Cluster) -> str:
        """Shell that lists everyone's live jobs in these accounts, or with none in any."""
        raise GpuyardError(f"A {cluster.kind} cluster can't list other people's jobs.", "Use `gpuyard status`.")

    def read_holders(self, text: str) -> list[Holder]:
        """A request's `queue` is the scheduler's name for it."""
        return []

    def history_query(self, ids: Sequence[str]) -> str:
        """Shell that prints what is remembered of finished jobs, which may be nothing."""
        return "true"

    def read_history(self, text: str) -> list[QueueEntry]:
        return []

    def interactive(self, job: Job, script: str, tag: str, terminal: bool) -> str:
        """Shell that runs the script at this quoted path in a new allocation, with its output on ours."""
        raise GpuyardError(f"A {job.cluster.spec.kind} cluster has no interactive jobs.", "Use `gpuyard submit`.")

    def join(self, job_id: str, script: str, terminal: bool, member: str = "") -> str | None:
        """Shell that runs the script within a running job, or None if the scheduler can't."""
        return None

    def doctor(self, answers: Answers, cluster: Cluster, jobs: Sequence[Job]) -> Iterator[Check]:
        yield from ()

    def outlook_questions(self, job: Job, header: str) -> Mapping[str, str]:
        """`gpuyard preflight` runs this shell on the login node. `header` is a script of the job's directives."""
        return {}

    def outlook(self, answers: Answers, job: Job) -> Outlook:
        raise NotImplementedError

    def survey(self) -> Survey | None:
        """How `gpuyard discover` learns of a site, if it can."""
        return None

    def dialect(self) -> Dialect | None:
        """How `gpuyard import` reads its scripts, if it can."""
        return None


def scheduler_of(kind: str) -> Scheduler:
    scheduler: Scheduler = kinds.load(kinds.KINDS[kind].scheduler)()
    return scheduler


def schedulers() -> dict[str, Scheduler]:
    return {kind: scheduler_of(kind) for kind, entry in kinds.KINDS.items() if entry.scheduler}
