"""Files as a tar stream, in both directions, so that no rsync or SFTP is needed and nothing is held in memory."""

import io
import queue
import tarfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Transport

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK = 1 << 20
UNPACK = "tar -xmof -"
"""Gives the files the remote machine's time and user, whatever they have here."""
# GNU tar warns of a time of 0.
_ANY_TIME = 1_000_000_000


def pack(files: Mapping[str, Path | str]) -> Iterator[bytes]:
    """A string is the file's text. The same files give the same bytes, in chunks of one to two `CHUNK`s."""
    held = bytearray()
    for piece in _pieces(files):
        held += piece
        if len(held) >= CHUNK:
            yield bytes(held)
            held.clear()
    if held:
        yield bytes(held)


def _pieces(files: Mapping[str, Path | str]) -> Iterator[bytes]:
    for name, source in files.items():
        entry = tarfile.TarInfo(name)
        entry.mtime, entry.mode = _ANY_TIME, 0o644
        body: Iterable[bytes] = ()
        if isinstance(source, str):
            body, entry.size = [source.encode()], len(source.encode())
        elif source.is_symlink():
            entry.type, entry.linkname = tarfile.SYMTYPE, str(source.readlink())
        elif source.is_dir():
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
        else:
            entry.size, entry.mode = source.stat().st_size, 0o755 if source.stat().st_mode & 0o100 else 0o644
            body = read(source, entry.size)
        yield entry.tobuf(tarfile.GNU_FORMAT)
        yield from body
        yield bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def read(path: Path, size: int, start: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while size:
            if not (chunk := file.read(min(size, CHUNK))):
                raise GpuyardError(f"{path} changed while it was being sent.", "Try again.")
            size -= len(chunk)
            yield chunk


def output_of(transport: Transport, script: str, what: str) -> Iterator[bytes]:
    """Yields what the script prints, as it arrives. A failure is raised at the end."""
    chunks: queue.Queue[bytes | Exception | None] = queue.Queue(16)

    def fetch() -> None:
        try:
            result = transport.run(script, on_output=chunks.put)
            cause = f"{what} can't be read on {transport.address}: {result.tail()}"
            chunks.put(GpuyardError(cause, "Check that it is there, and try again.") if result.status else None)
        except Exception as error:
            chunks.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    while (chunk := chunks.get()) is not None:
        if isinstance(chunk, Exception):
            raise chunk
        yield chunk


class ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        target = memoryview(buffer)
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
