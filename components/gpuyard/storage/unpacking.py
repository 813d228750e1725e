"""Passing many files to a script as one archive. A large one is uploaded first, so that it can be resumed."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path

from gpuyard import shell
from gpuyard.remote import archive
from gpuyard.remote.process import Result
from gpuyard.remote.transport import Transport
from gpuyard.storage.upload import Payload, upload

# Sending less than this again takes no longer than the round trips of an upload.
_FEWEST_CHUNKS_TO_RESUME = 4
# This much goes through the shell that stays open, in one round trip.
_MOST_BYTES_IN_A_SCRIPT = 96 << 10
Files = Mapping[str, Path | str]


def run_on_archive(
    host: Transport, script: str, files: Files, upload_path: Callable[[], str], progress: Callable[[str], None]
) -> Result:
    """The script reads a tar of the files. `upload_path` must give the same path on the host at each try."""
    chunks = archive.pack(files)
    first = list(islice(chunks, _FEWEST_CHUNKS_TO_RESUME))
    if len(first) == 1 and len(first[0]) <= _MOST_BYTES_IN_A_SCRIPT:
        return host.run_short(f"echo {base64.b64encode(first[0]).decode()} | base64 -d | ({script}\n)")
    if len(first) < _FEWEST_CHUNKS_TO_RESUME or host.address == "local":
        return host.run(script, feed=chain(first, chunks))
    upload(_as_payload(chain(first, chunks), files), host, path := upload_path(), progress)
    return host.run(then_remove(path, f"({script}\n) <{shell.quote(path)}"))


def then_remove(path: str, script: str) -> str:
    """Returns shell that runs the script and removes the file, even if the script fails."""
    return f"({script}\n)\nstatus=$?\nrm -f {shell.quote(path)}\nexit $status"


def _as_payload(chunks: Iterable[bytes], files: Files) -> Payload:
    size, checksum = 0, hashlib.sha256()
    for chunk in chunks:
        size += len(chunk)
        checksum.update(chunk)
    return Payload(size, checksum.hexdigest(), partial(_packed_from, files))


def _packed_from(files: Files, start: int) -> Iterator[bytes]:
    for chunk in archive.pack(files):
        if start < len(chunk):
            yield chunk[start:]
        start = max(0, start - len(chunk))
