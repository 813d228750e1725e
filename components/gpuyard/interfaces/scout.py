"""Looking at what a job would meet on its cluster, without running any of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from gpuyard.findings import Finding
from gpuyard.plan.model import Job


@dataclass
class Outlook:
    findings: list[Finding] = field(default_factory=list)
    free_gpus: int | None = None
    starts_in_s: int | None = None
    """This is the scheduler's own guess."""
    gives_mpi: bool = True
    """This is false where tasks are known to get no MPI world unless the job asks for one."""


class Scout(ABC):
    sees_the_nodes = True
    """Whether it looks from where the job will run. A login node lacks some of the nodes' folders and programs."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def outlook(self) -> Outlook:
        """Asks whether the cluster would take the job's request, and start it."""

    def outside(self, script: str) -> str | None:
        """Returns what the shell prints on the machine itself, if there is one to log in to."""
        return None

    @abstractmethod
    def inside(self, probe: Job) -> str:
        """Runs a job that has the same software and no GPU, at once, and returns all that it prints."""
