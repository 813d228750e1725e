"""A command on a host, while it runs and once it has ended."""

from dataclasses import dataclass
from typing import Protocol


class Process(Protocol):
    """A command that was started on the host. A read gives no bytes at the end."""

    def write(self, data: bytes) -> None: ...
    def close_input(self) -> None: ...
    def read_output(self) -> bytes: ...
    def read_errors(self) -> bytes: ...


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    def tail(self, lines: int = 8) -> str:
        said = self.errors.strip() or self.text.strip() or f"exit status {self.status}"
        return "\n".join(said.splitlines()[-lines:])
