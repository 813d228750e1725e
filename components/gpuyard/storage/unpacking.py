"""Giving a script on a host many files as one archive. A large one is uploaded first, so that it survives a cut."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path

from gpuyard import shell
from gpuyard.remote import archive
from gpuyard.remote.process import Result
from gpuyard.remote.transport import Transport
from gpuyard.storage.upload import Parcel, upload

# Sending less than this again takes no longer than the round trips of an upload.
_FEWEST_CHUNKS_TO_RESUME = 4
Files = Mapping[str, Path | str]


def run_on_archive(
    host: Transport, script: str, files: Files, waiting_at: Callable[[], str], progress: Callable[[str], None]
) -> Result:
    """The script's input is a tar of the files. `waiting_at` gives a path on the host, the same at each try."""
    chunks = archive.pack(files)
    first = list(islice(chunks, _FEWEST_CHUNKS_TO_RESUME))
    if len(first) < _FEWEST_CHUNKS_TO_RESUME or host.address == "local":
        return host.run(script, feed=chain(first, chunks))
    upload(_measured(chain(first, chunks), files), host, path := waiting_at(), progress)
    return host.run(using_up(path, f"({script}\n) <{shell.quote(path)}"))


def using_up(path: str, script: str) -> str:
    """The file goes, whatever becomes of the script."""
    return f"({script}\n)\nstatus=$?\nrm -f {shell.quote(path)}\nexit $status"


def _measured(chunks: Iterable[bytes], files: Files) -> Parcel:
    size, checksum = 0, hashlib.sha256()
    for chunk in chunks:
        size += len(chunk)
        checksum.update(chunk)
    return Parcel(size, checksum.hexdigest(), partial(_packed_from, files))


def _packed_from(files: Files, start: int) -> Iterator[bytes]:
    for chunk in archive.pack(files):
        if start < len(chunk):
            yield chunk[start:]
        start = max(0, start - len(chunk))
