"""A cluster's shared storage, where one listing of a folder answers all reads."""

import io
import tarfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from gpuyard import kinds, shell
from gpuyard.execution.script import shell_text
from gpuyard.findings import GpuyardError
from gpuyard.remote.process import Result
from gpuyard.remote.transport import Transport

_RECORDS = ".gpuyard/owners/"
T = TypeVar("T")


def file_functions() -> str:
    return shell_text(Path(__file__).with_name("files.sh"))


@cache
def artifact_functions() -> str:
    files = [Path(__file__).with_name("inventory.sh")]
    files += [kinds.folder_of(path) / "inventory.sh" for path in kinds.ARTIFACTS.values()]
    return f"ARTIFACT_KINDS={shell.quote(' '.join(kinds.ARTIFACTS))}\n" + "".join(map(shell_text, files))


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
    taken: dict[str, str]
    """A file that has no record has the stack that its title names, if any."""
    owners: dict[str, Owner]
    contents: dict[str, Content]


class Storage:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._answers: dict[tuple[str, ...], Future[Any]] = {}
        self._answers_lock = threading.Lock()

    def once(self, question: tuple[str, ...], ask: Callable[[], T]) -> T:
        """Pulumi reads before it writes, so all its reads can share an answer, or a failure."""
        mine: Future[T] = Future()
        with self._answers_lock:
            answer: Future[T] = self._answers.setdefault(question, mine)
        if answer is mine:
            try:
                mine.set_result(ask())
            except Exception as error:
                mine.set_exception(error)
        return answer.result()

    def listing(self, folder: str) -> Listing:
        """The listing may be stale, which is safe because every write checks its own file again."""
        return self.once(("files", folder), lambda: _parse_listing(self.read(folder, "list", folder).output))

    def conditions(self, folder: str, stack: str) -> dict[str, str]:
        """Maps the path of each of the stack's artifacts to the text that tells whether it is intact."""

        def ask() -> dict[str, str]:
            rows = (line.partition("\t") for line in self.read(folder, "survey", folder, stack).text.splitlines())
            return {path: condition.strip() for path, _, condition in rows}

        return self.once(("artifacts", folder, stack), ask)

    def read(self, folder: str, *words: str) -> Result:
        if (result := self.call(shell.join(words))).status:
            cause = f"{folder} on {self.transport.address} can't be read: {result.tail()}"
            raise GpuyardError(cause, "Check the cluster's `dir`, and your rights to it.")
        return result

    def call(self, script: str) -> Result:
        """Runs a short script that may use the functions for files and artifacts."""
        return self.transport.run_short(script, file_functions() + artifact_functions())


def _parse_listing(output: bytes) -> Listing:
    names, _, archive = output.partition(b"\0")
    listing = Listing(dict(line.partition("\t")[::2] for line in names.decode(errors="replace").splitlines()), {}, {})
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
