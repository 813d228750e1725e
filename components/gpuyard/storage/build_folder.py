"""A private folder on a machine that builds something, with progress shown and the end of a log kept."""

import os
import re
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Call
from gpuyard.plan.short_hash import short_hash
from gpuyard.remote import archive
from gpuyard.remote.transport import Transport
from gpuyard.storage.outbox import in_outbox
from gpuyard.storage.unpacking import Files, run_on_archive

if TYPE_CHECKING:
    from gpuyard.provider.schema import ArtifactInputs

LOG_LINES_SHOWN = 30
_ARCHIVE = ".tar.part"
# Apptainer says this of every link that it unpacks, which would push the cause out of a log's end.
_NOISE = re.compile(r"ignoring \(usually\) harmless EPERM")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ToolError(GpuyardError):
    def __init__(self, log: Iterable[str], status: int = 1) -> None:
        super().__init__("\n".join(f"    {line}" for line in log))
        self.status = status


@dataclass(frozen=True)
class BuildFolder:
    transport: Transport
    path: str
    call: Call
    below: str | None = None

    def progress(self, text: str) -> None:
        self.call.progress(text)

    @property
    def is_local(self) -> bool:
        return self.transport.address == "local"

    @property
    def machine(self) -> str:
        return "this machine" if self.is_local else self.transport.address

    def put(self, files: Files) -> None:
        # An image keeps the modes of its files, so no strict umask may change them. The folder itself is private.
        script = f"umask 022 && cd {shell.quote(self.path)} && {archive.UNPACK}"
        if (result := run_on_archive(self.transport, script, files, self._waiting_at, self.progress)).status:
            raise GpuyardError(f"Files can't be put on {self.machine}: {result.tail()}", "Check its free space.")

    def _waiting_at(self) -> str:
        """Outside the folder, which is a new one at each try."""
        if self.below:
            return self.below + _ARCHIVE
        return in_outbox(self.transport, short_hash(_this_machine(), str(Path.cwd()), self.call.urn))

    def run(self, script: str, progress: Callable[[str], None] | None = None) -> list[str]:
        """In the folder. Returns the end of its output, which a failure raises as a ToolError."""
        log: deque[str] = deque(maxlen=LOG_LINES_SHOWN)
        unfinished = b""

        def take(chunk: bytes) -> None:
            nonlocal unfinished
            *lines, unfinished = re.split(rb"[\r\n]", unfinished + chunk)
            for line in filter(None, (_COLOUR.sub("", raw.decode(errors="replace")).rstrip() for raw in lines)):
                if not _NOISE.search(line):
                    log.append(line)
                (progress or self.progress)(line)

        whole = f"exec 2>&1 </dev/null\ncd {shell.quote(self.path)} || exit\n{script}"
        status = self.transport.run(whole, login=not self.is_local, on_output=take).status
        take(b"\n")
        if status:
            raise ToolError(log, status)
        return list(log)


@contextmanager
def new_build_folder(transport: Transport, call: Call, below: str | None = None) -> Iterator[BuildFolder]:
    """By default in /var/tmp, since /tmp is often too small for an image.

    `below` is this build's own, and goes too, with whatever an `up` that was killed left there.
    """
    parent = shell.quote(below) if below else '"${TMPDIR:-/var/tmp}"'
    ours = f"{parent}/gpuyard-{_this_machine()}"
    made = transport.run_short(f"mkdir -p {parent} && mktemp -d {ours}-{os.getpid()}-XXXXXX && ls -d {ours}-*")
    if made.status:
        raise GpuyardError(f"No folder can be made on {transport.address}: {made.tail()}", "Check its free space.")
    path, *all_of_ours = made.text.splitlines()
    # One that a killed `up` left may hold gigabytes, and a registry's login.
    for other in all_of_ours:
        if not _is_running(other.split("-")[-2]):
            remove(transport, other)
    try:
        yield BuildFolder(transport, path, call, below)
    finally:
        with suppress(GpuyardError):
            remove(transport, below or path)


def _this_machine() -> str:
    """All that share it can see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return short_hash(socket.gethostname(), os.getuid(), str(namespace.readlink()) if namespace.is_symlink() else "")


def _is_running(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    except (PermissionError, ValueError):
        return True
    return True


def remove(transport: Transport, folder: str) -> None:
    """An unpacked image has folders that even their owner may not write to."""
    transport.run(f"chmod -R u+rwX {shell.quote(folder)}; rm -rf {shell.quote(folder)}")


def build_path(inputs: "ArtifactInputs") -> str:
    """On the cluster. `gpuyard clean` removes it with its artifact."""
    return f"{inputs.folder}/{layout.BUILDS}/{inputs.artifact}"


def archive_of(inputs: "ArtifactInputs") -> str:
    """Where what it is made from arrives: beside its build folder, and removed with that."""
    return build_path(inputs) + _ARCHIVE
