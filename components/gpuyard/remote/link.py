"""What Fabric and OpenSSH each do, once they have logged in."""

from contextlib import AbstractContextManager
from typing import Protocol

from gpuyard.findings import GpuyardError
from gpuyard.remote.process import Process


class SessionRefusedError(Exception):
    """The connection has as many sessions as its server allows. Nothing of the command has run."""


class BeyondFabricError(GpuyardError):
    """The host answered, and OpenSSH may get in where Fabric did not."""

    def __init__(self, failure: GpuyardError, has_offered_keys: bool) -> None:
        super().__init__(failure.cause, failure.fix)
        self.has_offered_keys = has_offered_keys


class Link(Protocol):
    @property
    def is_crowded(self) -> bool:
        """Whether a session has been refused on this connection."""

    def open_session(self, command: str) -> AbstractContextManager[Process]: ...
    def dial(self, host: str, port: int) -> AbstractContextManager[Process]: ...
    def terminal_command(self, command: str) -> list[str]: ...
