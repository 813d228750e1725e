"""What a job has written on a cluster."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.remote.transport import Transport

STAMP = "%f %s %.9Y %.9Z"
"""No program can set the change time, so a file that `cp -p` has replaced gets a new stamp too."""
_ENTRY = re.compile(r"(?m)^([0-9a-f]+ \d+ [\d.]+ [\d.]+) \./")
_KEPT_WORKDIR = ".gpuyard/workdir/"
_CLOCK_SKEW_S = 5
# This drops what was sent as code, unless the job has written to it since.
# Each point of a run may have a copy of its own, in a folder with a plain name.
_WITHOUT_THE_CODE = """for file in $manifests; do
    { cut -c 67- "$file"; cat "${file%-*}-links"; } | sed "s,^\\.,${file%/*},"
done 2>/dev/null; echo; LISTING; } |
awk -v sent_at="$(stat -c %.9Y $manifests 2>/dev/null | sort -n | tail -n 1)" '
    !listing { listing = $0 == ""; sent[$0]; next }
    !(substr($0, index($0, " ./") + 1) in sent) || $3 > sent_at + 0'"""


@dataclass(frozen=True, eq=False)
class Source:
    transport: Transport
    folder: str
    prefix: str = ""
    """Its files go into this folder here. It is empty, or ends with a slash."""
    since: int | None = None
    """A folder that the job works in has other files too, so only those written from this time on count."""
    until: int | None = None
    skipped: Sequence[str] = ()


class RemoteFile(NamedTuple):
    source: Source
    path: str
    stamp: str
    mode: int
    size: int
    modified: float


def list_files(sources: Sequence[Source]) -> tuple[dict[str, RemoteFile], list[str]]:
    """Returns the files by the names that they get here, and what was said of the folders that can't be read."""
    found: dict[str, RemoteFile] = {}
    working, complaints = [], []
    for source in sources:
        result = source.transport.run_short(_command(source))
        complaints += [line for line in result.errors.splitlines() if source.since is None and "No such" not in line]
        _, *fields = _ENTRY.split(os.fsdecode(result.output))
        for stamp, line in zip(fields[::2], fields[1::2], strict=True):
            mode, size, modified, changed = stamp.split()
            file = RemoteFile(source, line[:-1], stamp, int(mode, 16), int(size), float(modified))
            if source.since is None and not _is_ours(file.path):
                found[source.prefix + file.path] = file
            elif not stat.S_ISDIR(file.mode) and (name := _working_name(file, float(changed))):
                working.append((source.prefix, name, file))
    for prefix, name, file in working:
        found[f"{prefix}workdir/{name}" if prefix + name in found else prefix + name] = file
    return found, complaints


def _is_ours(path: str) -> bool:
    return ".gpuyard" in path and ".gpuyard" in path.split("/")


def _working_name(file: RemoteFile, changed: float) -> str | None:
    """A pod's working folder ends with it, so the pod has left its files among the output."""
    since, until = file.source.since, file.source.until
    if since is None:
        return file.path.replace(_KEPT_WORKDIR, "", 1) if _KEPT_WORKDIR in file.path else None
    is_the_runs = changed >= since - _CLOCK_SKEW_S and (until is None or file.modified <= until + _CLOCK_SKEW_S)
    return file.path if is_the_runs else None


def _command(source: Source) -> str:
    folder, describe = shell.quote(source.folder), f"-exec stat -c '{STAMP} %n' {{}} +"
    enter = f"export LC_ALL=C; cd {folder} 2>/dev/null || {{ ls {folder}/. >/dev/null; exit; }}"
    if source.since is None:
        return f"{enter}\nfind . {describe}"
    others = [f".{path[len(source.folder) :]}" for path in source.skipped if path.startswith(f"{source.folder}/")]
    left_out = [word for path in others for word in ("-o", "-path", path)]
    # A folder that was not made for the job may be a home, with its caches and settings.
    left_out += ["-o", "-name", ".?*"] if source.skipped else []
    listing = f"find . \\( -name __pycache__ -o -name '.gpuyard-*' {shell.join(left_out)} \\) -prune -o {describe}"
    copies = f"/{layout.WORK}/" in source.folder and not source.skipped
    enter += f"\nmanifests={'$(find . -name .gpuyard-manifest)' if copies else './.gpuyard-manifest'}"
    return f"{enter}\n{{ {_WITHOUT_THE_CODE.replace('LISTING', listing)}"
