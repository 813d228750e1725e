"""A private folder in which a machine builds something, and the upload of what it has built."""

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
from gpuyard.storage.unpacking import Files, run_on_archive
from gpuyard.storage.upload import Payload, UploadRefusedError, spool_path, upload

if TYPE_CHECKING:
    from gpuyard.provider.schema import ArtifactInputs

LOG_LINES_SHOWN = 30
_ARCHIVE = ".tar.part"
# Apptainer says this of every link that it unpacks, which would push the cause out of a log's end.
_NOISE = re.compile(r"ignoring \(usually\) harmless EPERM")
# Others share a login node. These cap the threads of Go, uv, micromamba and compilers, unless the user has.
_THREADS = (
    "GOMAXPROCS RAYON_NUM_THREADS UV_CONCURRENT_INSTALLS UV_CONCURRENT_BUILDS MAMBA_EXTRACT_THREADS MAX_JOBS"
    " CMAKE_BUILD_PARALLEL_LEVEL OMP_NUM_THREADS"
)
_AS_A_GUEST = " ".join(["export", *(f'{name}="${{{name}:-4}}"' for name in _THREADS.split())])
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ToolError(GpuyardError):
    def __init__(self, log: Iterable[str], status: int = 1) -> None:
        super().__init__("\n".join(f"    {line}" for line in log))
        self.status = status


@contextmanager
def explaining_failure(cause: str, fix: str) -> Iterator[None]:
    """Turns a ToolError into a message of the cause, the end of the tool's log, and the fix."""
    try:
        yield
    except ToolError as error:
        raise GpuyardError(f"{cause}\n{error.cause}", fix) from None


@dataclass(frozen=True)
class BuildFolder:
    transport: Transport
    path: str
    call: Call
    parent: str | None = None

    @property
    def is_local(self) -> bool:
        return self.transport.address == "local"

    @property
    def is_on_a_cluster(self) -> bool:
        """With `ssh: local`, this machine is the login node."""
        return not self.is_local or self.parent is not None

    @property
    def machine(self) -> str:
        return "this machine" if self.is_local else self.transport.address

    def put(self, files: Files) -> None:
        # An image keeps the modes of its files, so no strict umask may change them. The folder itself is private.
        script = f"umask 022 && cd {shell.quote(self.path)} && {archive.UNPACK}"
        if (result := run_on_archive(self.transport, script, files, self._upload_path, self.call.progress)).status:
            raise GpuyardError(f"Files can't be put on {self.machine}: {result.tail()}", "Check its free space.")

    def _upload_path(self) -> str:
        """The archive waits outside the build folder, since each try has a new one."""
        if self.parent:
            return self.parent + _ARCHIVE
        return spool_path(self.transport, short_hash(_this_machine(), str(Path.cwd()), self.call.urn))

    def run(self, script: str, progress: Callable[[str], None] | None = None) -> list[str]:
        """Runs the script in the folder and returns the end of its output. A failure raises a ToolError."""
        log: deque[str] = deque(maxlen=LOG_LINES_SHOWN)
        unfinished = b""

        def take(chunk: bytes) -> None:
            nonlocal unfinished
            *lines, unfinished = re.split(rb"[\r\n]", unfinished + chunk)
            for line in filter(None, (_COLOUR.sub("", raw.decode(errors="replace")).rstrip() for raw in lines)):
                if not _NOISE.search(line):
                    log.append(line)
                (progress or self.call.progress)(line)

        whole = f"exec 2>&1 </dev/null\ncd {shell.quote(self.path)} || exit\n{script}"
        is_a_guest = self.is_on_a_cluster
        whole = f"{_AS_A_GUEST}\n{whole}" if is_a_guest else whole
        status = self.transport.run(whole, login=is_a_guest, ends_with_us=is_a_guest, on_output=take).status
        take(b"\n")
        if status:
            raise ToolError(log, status)
        return list(log)


@contextmanager
def new_build_folder(transport: Transport, call: Call, parent: str | None = None) -> Iterator[BuildFolder]:
    """Makes the folder in /var/tmp by default, since /tmp is often too small for an image.

    A `parent` must be this build's alone. It is removed too, with whatever a killed `up` left there.
    """
    root = shell.quote(parent) if parent else '"${TMPDIR:-/var/tmp}"'
    ours = f"{root}/gpuyard-{_this_machine()}"
    made = transport.run_short(f"mkdir -p {root} && mktemp -d {ours}-{os.getpid()}-XXXXXX && ls -d {ours}-*")
    if made.status:
        raise GpuyardError(f"No folder can be made on {transport.address}: {made.tail()}", "Check its free space.")
    path, *all_of_ours = made.text.splitlines()
    # A folder that a killed `up` left may hold gigabytes, and a registry's login.
    for other in all_of_ours:
        if not _is_running(other.split("-")[-2]):
            remove(transport, other)
    try:
        yield BuildFolder(transport, path, call, parent)
    finally:
        with suppress(GpuyardError):
            remove(transport, parent or path)


def build_and_upload(call: Call, builder: Transport, make: Callable[[BuildFolder, str], None], target: str) -> None:
    """Builds a file on `builder` and uploads it to the cluster. `make` writes its path whole or not at all.

    No two builds give the same bytes, so the file is kept after a lost connection, for the next `up` to resume.
    """
    host = call.connection.transport
    path = spool_path(builder, short_hash(f"{host.address}:{target}"))
    if not (payload := Payload.on_host(builder, path)):
        with new_build_folder(builder, call) as build:
            make(build, path)
        payload = Payload.on_host(builder, path)
    assert payload
    try:
        upload(payload, host, target, call.progress)
    except UploadRefusedError:
        builder.run_short(f"rm -f {shell.quote(path)}")
        raise
    builder.run_short(f"rm -f {shell.quote(path)}")


def _this_machine() -> str:
    """Processes that get the same value can see each other's process ids."""
    namespace = Path("/proc/self/ns/pid")
    return short_hash(socket.gethostname(), os.getuid(), str(namespace.readlink()) if namespace.is_symlink() else "")


def _is_running(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except (OSError, ValueError) as error:
        return not isinstance(error, ProcessLookupError)
    return True


def remove(transport: Transport, folder: str) -> None:
    """An unpacked image has folders that even their owner may not write to."""
    transport.run(f"chmod -R u+rwX {shell.quote(folder)}; rm -rf {shell.quote(folder)}")


def build_path(inputs: "ArtifactInputs") -> str:
    """An artifact is built in this folder of the cluster, which `gpuyard clean` removes with it."""
    return f"{inputs.folder}/{layout.BUILDS}/{inputs.artifact}"


def archive_of(inputs: "ArtifactInputs") -> str:
    """An artifact's sources are uploaded to this file, which is removed with its build folder."""
    return build_path(inputs) + _ARCHIVE
