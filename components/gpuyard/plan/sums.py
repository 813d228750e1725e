"""Checksums of local files. They are cached, so an unchanged file is not read again."""

import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_CLOCK_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000


def file_hash(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - making a Path takes as long as a small file does
        # `hashlib.file_digest` makes a large buffer each time, which takes longer than a small file does.
        digest = hashlib.sha256()
        while chunk := file.read(1 << 16):
            digest.update(chunk)
        return digest.hexdigest()


def described(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """For each name below the folder: `file SUM`, `program SUM`, `link TARGET` or `folder`.

    Times, owners and most mode bits differ between clones, so they don't count.
    """
    found: dict[str, str] = {}

    def files() -> Iterator[tuple[str, os.stat_result]]:
        for name in names:
            status = os.lstat(path := f"{folder}/{name}")
            if stat.S_ISREG(status.st_mode):
                found[name] = "program" if status.st_mode & 0o100 else "file"
                yield name, status
            else:
                found[name] = f"link {Path(path).readlink()}" if stat.S_ISLNK(status.st_mode) else "folder"

    for name, _, checksum in of_files(folder, files()):
        found[name] += f" {checksum}"
    return found


def of_files(folder: Path, files: Iterable[tuple[str, os.stat_result]]) -> Iterator[tuple[str, int, str]]:
    """Yields each file's name, size and checksum."""
    cache_file, started = _cache_file(folder), time.time_ns()
    unseen, seen, has_news = _read_cache(cache_file), {}, False
    for name, status in files:
        # No program can set the change time, so an edit that keeps the size and the date is seen too.
        stamp = f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        cached_stamp, _, checksum = (line := str(unseen.pop(name, ""))).partition(" ")
        if cached_stamp == stamp:
            seen[name] = line
        else:
            checksum = file_hash(f"{folder}/{name}")
            if _is_settled(status, started):
                seen[name], has_news = f"{stamp} {checksum}", True
        yield name, status.st_size, checksum
    if has_news:
        # Two images may see different files of one folder.
        _write_cache(
            cache_file, seen | {name: line for name, line in unseen.items() if os.path.lexists(f"{folder}/{name}")}
        )


def checksum_of(file: Path) -> str:
    return described(file.parent, [file.name])[file.name].partition(" ")[2]


def _is_settled(status: os.stat_result, now_ns: int) -> bool:
    """A file that changed within the clock's last tick could change again and keep its times."""
    tick = _CLOCK_TICK_NS if status.st_ctime_ns % 1_000_000_000 else _COARSE_TICK_NS
    return status.st_ctime_ns < now_ns - tick


def cache_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path's can raise
    return Path(cache, "gpuyard")


def _cache_file(folder: Path) -> Path:
    return cache_folder() / "sums" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:24]


def _read_cache(cache_file: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(known := json.loads(cache_file.read_bytes()), dict):
            return known
    return {}


def _write_cache(cache_file: Path, known: dict[str, str]) -> None:
    """A failure is ignored: the files are then read again next time."""
    with suppress(OSError):
        cache_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_file.parent) as folder:
            (new := Path(folder, "new")).write_text(json.dumps(known))
            new.replace(cache_file)
