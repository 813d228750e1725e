"""A command on a host, while it runs and once it has ended."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol


class Process(Protocol):
    """A command that was started on the host. A read returns empty bytes at the end of its stream."""

    def write(self, data: bytes) -> None: ...
    def close_input(self) -> None: ...
    def read_output(self) -> bytes: ...
    def read_errors(self) -> bytes: ...


def try_to_write(process: Process, data: bytes) -> bool:
    """Returns False if the process has stopped reading. Its exit status or its errors then say why."""
    with suppress(OSError, EOFError, ValueError):
        process.write(data)
        return True
    return False


def send_input(process: Process, chunks: Iterable[bytes], failures: list[Exception]) -> None:
    """Writes the chunks and closes the input. It runs in a thread, so it adds its error to `failures`."""
    try:
        for chunk in chunks:
            if not try_to_write(process, chunk):
                break
    except Exception as error:
        failures.append(error)
    with suppress(OSError, EOFError):
        process.close_input()


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    def tail(self, lines: int = 8) -> str:
        text = self.errors.strip() or self.text.strip() or f"exit status {self.status}"
        return "\n".join(text.splitlines()[-lines:])
