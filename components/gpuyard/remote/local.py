"""Runs commands on this machine, for local builds and for a user who is on the login node already."""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from gpuyard.remote.process import Process
from gpuyard.remote.transport import Transport, no_route


class _Child:
    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        assert child.stdin
        assert child.stdout
        assert child.stderr
        self._input, self._output, self._errors = child.stdin, child.stdout, child.stderr

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._input.write(rest) :]

    def close_input(self) -> None:
        self._input.close()

    def read_output(self) -> bytes:
        return self._output.read(1 << 16)

    def read_errors(self) -> bytes:
        with suppress(ValueError):
            return self._errors.read(1 << 16)
        return b""


class _Connection:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def write(self, data: bytes) -> None:
        self._connection.sendall(data)

    def close_input(self) -> None:
        self._connection.shutdown(socket.SHUT_WR)

    def read_output(self) -> bytes:
        return self._connection.recv(1 << 18)

    def read_errors(self) -> bytes:
        return b""


_children: "set[subprocess.Popen[bytes]]" = set()


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Stops the child and every process that it started, such as a build."""
    if child.poll() is None:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGTERM)


def stop_children() -> None:
    for child in list(_children):
        _stop(child)


@contextmanager
def child_process(arguments: Sequence[str], folder: Path | None = None) -> Iterator[Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        arguments, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, cwd=folder, start_new_session=True
    ) as child:
        _children.add(child)
        try:
            yield _Child(child)
        except BaseException:
            _stop(child)
            raise
        finally:
            child.terminate()
            _children.discard(child)


class LocalTransport(Transport):
    def start(self, command: str) -> AbstractContextManager[Process]:
        return child_process(self.terminal_command(command), Path.home() if Path.home().is_dir() else None)

    @contextmanager
    def dial(self, host: str, port: int) -> Iterator[Process]:
        try:
            connection = socket.create_connection((host, port))
        except OSError as error:
            raise no_route(self.address, host, port, error.strerror) from None
        with connection:
            yield _Connection(connection)

    def terminal_command(self, command: str) -> list[str]:
        return ["sh", "-c", command]
