"""What earlier fetches have brought into a folder, by which an edit is told from a stale copy."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.project import RECORDS


class Entry(NamedTuple):
    there: str
    here: str
    is_edit: bool = False


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def folder_for(target: Path, root: Path) -> Path:
    """The ledger is in the project, so that a program which goes through the results finds only results."""
    return root / RECORDS / "fetched" / short_hash(os.path.relpath(os.path.realpath(target), root))


def origin_of(target: Path, root: Path) -> str | None:
    """Returns the stack and the cluster that the folder's files came from."""
    with suppress(OSError):
        return (folder_for(target, root) / "origin").read_text() if any(target.iterdir()) else None
    return None


def _read(path: Path) -> dict[str, Any]:
    """A ledger that is lost or damaged loses no file, since one that it doesn't know is never destroyed."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: Entry(*entry) for name, entry in json.loads(path.read_bytes()).items()}
    return {}


@contextmanager
def opened(own: Path, origin: str) -> Iterator[dict[str, Entry]]:
    """Another fetch into the folder waits meanwhile. The entries are saved however this one ends."""
    own.mkdir(parents=True, exist_ok=True)
    with (own / ".gitignore").open("w") as lock:
        print("*", file=lock, flush=True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        (own / "origin").write_text(origin)
        before = _read(own / "files.json")
        entries = dict(before)
        try:
            yield entries
        finally:
            if entries != before:
                (own / "files.new").write_text(json.dumps(entries))
                (own / "files.new").replace(own / "files.json")
