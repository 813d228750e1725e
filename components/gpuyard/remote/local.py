"""The transport for a user who is on the login node already."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from gpuyard.remote.transport import Process, Transport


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


@contextmanager
def child_process(arguments: Sequence[str], folder: Path | None = None) -> Iterator[Process]:
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, cwd=folder) as child:
        try:
            yield _Child(child)
        finally:
            child.terminate()


class LocalTransport(Transport):
    def start(self, command: str) -> AbstractContextManager[Process]:
        return child_process(["sh", "-c", command], Path.home())
