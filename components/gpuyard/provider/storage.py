"""A cluster's shared storage: one listing answers all reads, and writes travel in batches."""

import io
import tarfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.provider.batching import Batcher
from gpuyard.remote.transport import Transport

_RECORDS = ".gpuyard/owners/"
_END_OF_ANSWER = "\x1f"


@cache
def shell_library(name: str) -> str:
    return (Path(__file__).parent / "scripts" / f"{name}.sh").read_text()


@dataclass(frozen=True)
class Owner:
    stack: str
    instance: str


@dataclass(frozen=True)
class Content:
    text: str
    private: bool


@dataclass(frozen=True)
class Listing:
    taken: frozenset[str]
    owners: dict[str, Owner]
    contents: dict[str, Content]


@dataclass(frozen=True)
class Answer:
    succeeded: bool
    lines: list[str]

    def tagged(self, tag: str) -> list[str]:
        prefix = f"gpuyard-{tag}"
        return [line.removeprefix(prefix).strip() for line in self.lines if line.startswith(prefix)]

    @property
    def complaint(self) -> str:
        return "; ".join(line for line in self.lines if not line.startswith("gpuyard-")) or "no reason was given"


class Storage:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._listings: dict[str, Listing] = {}
        self._listing_lock = threading.Lock()
        self._batcher = Batcher(self._send)

    def listing(self, folder: str) -> Listing:
        """Fetched once: Pulumi reads before it writes, and every write checks its own file again."""
        with self._listing_lock:
            if folder not in self._listings:
                result = self.transport.run(f"{shell_library('files')}\nlist {shell.quote(folder)}")
                if result.status:
                    cause = f"{folder} on {self.transport.address} can't be read: {result.tail()}"
                    raise GpuyardError(cause, "Check the cluster's `dir`, and your rights to it.")
                self._listings[folder] = _parsed(result.output)
            return self._listings[folder]

    def change(self, *words: str) -> Answer:
        """Calls a function of files.sh."""
        return self._batcher.call(shell.join(words))

    def _send(self, commands: Sequence[str]) -> list[Answer]:
        calls = (f"({command}) 2>&1 </dev/null; printf '\\n%s{_END_OF_ANSWER}' $?" for command in commands)
        result = self.transport.run("\n".join([shell_library("files"), *calls]))
        answers = [list(filter(None, text.split("\n"))) for text in result.text.split(_END_OF_ANSWER)[:-1]]
        if len(answers) != len(commands):
            raise GpuyardError(f"The shell on {self.transport.address} stopped: {result.tail()}", "Try again.")
        return [Answer(lines[-1] == "0", lines[:-1]) for lines in answers]


def _parsed(output: bytes) -> Listing:
    names, _, archive = output.partition(b"\0")
    listing = Listing(frozenset(names.decode(errors="replace").splitlines()), {}, {})
    if not archive:
        return listing
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            file = None if member.issym() else tar.extractfile(member)
            text = file.read().decode(errors="replace") if file else f"(a link to {member.linkname})\n"
            if not member.name.startswith(_RECORDS):
                listing.contents[member.name] = Content(text, private=not member.mode & 0o077)
            elif len(record := text.splitlines()) >= 4:
                listing.owners[member.name.removeprefix(_RECORDS)] = Owner(record[0], record[2])
    return listing
