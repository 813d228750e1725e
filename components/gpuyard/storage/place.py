"""The stack's folder on one machine, with what is running from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard.execution.run import QueueEntry
from gpuyard.remote.process import Result
from gpuyard.remote.transport import Transport


@dataclass(frozen=True)
class Place(ABC):
    transport: Transport
    folder: str

    def ask(self, script: str) -> Result:
        """Runs the script in a login shell, without which a site's commands may be missing."""
        return self.transport.run(f"exec </dev/null\n{script}", login=True)

    @abstractmethod
    def queue_entries(self) -> list[QueueEntry] | None:
        """The entries' tags say which artifacts must stay. Returns None if the machine can't tell."""

    @abstractmethod
    def cancel_command(self, ids: Sequence[str]) -> str:
        """Returns a command that a user can type on the machine to cancel these entries."""
