"""A workload's data: the names that it has there, and the version that the stack file means."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from gpuyard import shell
from gpuyard.findings import InputError, Origin
from gpuyard.plan import sums
from gpuyard.plan.build_inputs import local_path
from gpuyard.spec.data import DataSpec

IN_A_CONTAINER = "/gpuyard-data"
MOST_FILES = 2_000_000
_NEVER_DATA = (".git", ".DS_Store")


@dataclass(frozen=True)
class Data:
    name: str
    spec: DataSpec
    origin: Origin
    root: Path

    @property
    def subject(self) -> str:
        return f"data `{self.name}`"

    @property
    def variable(self) -> str:
        return "DATA_" + re.sub(r"\W", "_", self.name).upper()

    @property
    def place(self) -> str:
        """This is its folder among the workload's data. Those from the Hub together form a cache of the Hub's."""
        return f".hub/{self.spec.hub_folder}" if self.spec.huggingface else self.name

    @property
    def local_path(self) -> Path:
        return local_path(self.root, str(self.spec.path))


def variables(data: Sequence[Data], in_a_container: bool) -> dict[str, str]:
    top, found = IN_A_CONTAINER if in_a_container else "${GPUYARD_DATA}", {}
    for each in data:
        found[each.variable] = f"{top}/{each.place}" + "/current" * bool(each.spec.huggingface)
        found |= {"HF_HUB_CACHE": f"{top}/.hub", "HF_HUB_OFFLINE": "1"} if each.spec.huggingface else {}
    return found


def secrets_of(data: Data, secret: Callable[[str], str]) -> dict[str, str]:
    """Returns the whole `url` and the `token`, as far as it has them."""
    spec, found = data.spec, {}
    if spec.url:
        # Before the host, any sign of a secret would be taken for a part of the address.
        host_ends = spec.url.index("/", 8) if "/" in spec.url[8:] else len(spec.url)
        found["url"] = re.sub(
            rf"\$\{{({shell.NAME})\}}",
            lambda match: quote(secret(match[1]), safe="") if match.start() < host_ends else secret(match[1]),
            spec.url,
        )
    return found | ({"token": secret(spec.token_secret)} if spec.token_secret else {})


def pin_inputs(data: Data) -> dict[str, object]:
    spec = data.spec
    which = {"repository": spec.huggingface, "revision": spec.revision, "update": spec.update or ""}
    return {"name": data.name, "line": asdict(data.origin.location), **which}


def files_at(path: Path, origin: Origin) -> tuple[Path, list[tuple[str, int, str]]]:
    """Returns the folder, and each file's name, size and checksum. Links are followed, and no ignore file counts."""
    try:
        if path.is_file():
            return path.parent, list(sums.of_files(path.parent, [(path.name, path.stat())]))
        return path, sorted(sums.of_files(path, _counted(_walk(str(path), "", {_identity(path.stat())}), origin)))
    except OSError as error:
        cause = f"{error.filename} can't be read: {error.strerror}."
        raise InputError(origin.error("missing-file", cause, "Check the data's `path`, and the links in it.")) from None


def version_of(files: Sequence[tuple[str, int, str]]) -> str:
    digest = hashlib.sha256()
    for name, _, checksum in files:
        digest.update(os.fsencode(f"{checksum} {name}\0"))
    return digest.hexdigest()


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(folder: str, prefix: str, above: set[tuple[int, int]]) -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name not in _NEVER_DATA]
    for entry in entries:
        if stat.S_ISREG((status := entry.stat()).st_mode):
            yield prefix + entry.name, status
        elif stat.S_ISDIR(status.st_mode) and _identity(status) not in above:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {_identity(status)})


def _counted(found: Iterator[tuple[str, os.stat_result]], origin: Origin) -> Iterator[tuple[str, os.stat_result]]:
    for count, each in enumerate(found):
        if count >= MOST_FILES:
            raise InputError(
                origin.error("too-large", f"It has over {MOST_FILES:,} files.", "Pack them into archives.")
            )
        yield each
