"""The notes that a run's script leaves in the stack's folder, one file for each thing that happened to it."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.run import progress_of
from gpuyard.execution.script import call
from gpuyard.spec.units import whole_number

PRINT_NOTES = "find . -type f -name '*@*' -exec grep '' /dev/null {} +"
# Notes this much older than the submission are from a former job that had the same id.
_CLOCK_SKEW_S = 120
_NUMBER = "[0-9]{1,20}"
_FORMS = {
    "exit": re.compile(rf"{_NUMBER} {_NUMBER}( {_NUMBER}( .*)?)?"),
    "failure": re.compile(rf"{_NUMBER} {_NUMBER} \S+"),
}


@dataclass
class Notes:
    """One run's notes. `written` has the time and the words of each event, by its name."""

    id: str
    written: dict[str, tuple[int, list[str]]] = field(default_factory=dict)

    def of(self, kind: str) -> list[list[str]]:
        since = self.written.get("submitted", (0, []))[0] - _CLOCK_SKEW_S
        found = sorted(note for event, note in self.written.items() if event.partition(".")[0] == kind)
        return [words for time, words in found if time >= since and _is_whole(kind, words)]

    @property
    def scheduler_ids(self) -> tuple[str, ...]:
        return (self.id, *(words[0] for words in self.of("restart") if words))

    @property
    def statuses(self) -> list[int]:
        return [int(words[0]) for words in self.of("exit") if words]

    @property
    def progress(self) -> str | None:
        points = max((int(words[1]) for words in self.of("exit")), default=1)
        return progress_of(self.statuses.count(0), points)

    @property
    def all_ended(self) -> bool:
        exits = self.of("exit")
        return any(len(words) == 2 and int(words[1]) == len(exits) for words in exits)

    @property
    def order(self) -> tuple[float, int]:
        """A run with no notes was submitted by hand and hasn't started, so it is among the newest."""
        began = self.written.get("submitted") or self.written.get("started")
        return (began[0] if began else float("inf"), whole_number(re.split(r"\D", self.id)[0]) or 0)


def _is_whole(kind: str, words: list[str]) -> bool:
    """A note may be read while it is written, or be cut short by a full disk."""
    form = _FORMS.get(kind)
    return not form or bool(form.fullmatch(" ".join(words)))


def read_notes(text: str, names: Container[str]) -> dict[tuple[str, str], Notes]:
    notes: dict[tuple[str, str], Notes] = {}
    for match in re.finditer(r"(?m)^\./([^/\n]+)/([^/\n]+)@([\w.]+):([0-9]{1,20})\b ?(.*)$", text):
        name, run_id, event, time, words = match.groups()
        if name in names:
            notes.setdefault((name, run_id), Notes(run_id)).written[event] = (int(time), words.split())
    return notes


def note(name: str, run_id: str, event: str, words: str = "") -> str:
    """Shell that leaves a note, in the stack's folder. `run_id` is a quoted word."""
    return call("notes", f"GPUYARD_DIR=. gpuyard_job={name} RUN_ID={run_id} gpuyard_note", event, shell.quote(words))


def mark(name: str, version: str, words: str) -> str:
    """Shell that records the submission of a version, in the stack's folder. `words` is a quoted word."""
    return call("submit_once", "gpuyard_mark", f"{layout.RUNS}/{name}", version, words)


def marked(name: str, versions: Iterable[str]) -> str:
    """Shell that prints the words of `mark`, if the last version that was submitted is one of these."""
    return call("submit_once", "gpuyard_marked", f"{layout.RUNS}/{name}", shell.quote(" ".join(versions)))
