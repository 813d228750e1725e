"""The notes that a run's script leaves in the stack's folder, one file for each thing that happened to it."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.run import Attempt, Run, progress_of, with_doubt
from gpuyard.execution.script import call
from gpuyard.execution.tags import owner_mark
from gpuyard.spec.units import whole_number

# Notes this much older than the submission are from a former job that had the same id.
_CLOCK_SKEW_S = 120
_NUMBER = "[0-9]{1,20}"
# A note begins with its time. All but the first release's go on with its stack's mark and its run's token.
_NOTE = re.compile(rf"(?m)^\./([^/\n]+)/([^/\n]+)@([\w.]+):({_NUMBER})(?:\.(\w+)\.(\w*))?(?: (.*))?$")
_START = re.compile(rf"(?:attempt\.{_NUMBER}\.)?started(?:\.({_NUMBER}))?")
_KEPT_AS_TEXT = ("doubt", "folders")
_FORMS = {
    "exit": re.compile(rf"{_NUMBER} {_NUMBER}( {_NUMBER}( .*)?)?"),
    "asks": re.compile(rf"{_NUMBER} {_NUMBER}"),
    "failure": re.compile(rf"{_NUMBER} {_NUMBER} \S+"),
}


@dataclass
class Notes:
    """One run's notes. `written` has the time and the words of each event, by its name."""

    id: str
    written: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    token: str = ""
    """A run that was submitted by hand, or by the first release, has none."""

    def times(self, kind: str) -> list[int]:
        return sorted(time for event, (time, _) in self.written.items() if event.partition(".")[0] == kind)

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
    def has_succeeded(self) -> bool:
        return self.all_ended and not any(self.statuses)

    @property
    def began(self) -> int | None:
        return next(iter(self.times("submitted") or self.times("launched") or self.times("started")), None)

    @property
    def number(self) -> int:
        return whole_number(re.split(r"\D", self.id)[0]) or 0

    @property
    def attempts(self) -> tuple[Attempt, ...]:
        found = []
        for event, (started, nodes) in self.written.items():
            if start := _START.fullmatch(event):
                alive, _ = self.written.get(event.replace("started", "alive"), (0, []))
                ended, words = self.written.get(event.replace("started", "exit"), (0, []))
                code = int(words[0]) if _is_whole("exit", words) else None
                found.append(Attempt(int(start[1] or 0), started, max(started, alive, ended), code, tuple(nodes)))
        return tuple(sorted(found, key=lambda attempt: attempt[:2]))

    def with_facts(self, run: Run) -> Run:
        """Adds what the notes know of a run besides its state."""
        output, _, code = next(iter(self.of("folders")), [""])[0].rpartition(":")
        doubt, attempts = next((words[0] for words in self.of("doubt")), None), self.attempts
        started = min((attempt.started for attempt in attempts), default=None)
        return replace(
            run,
            reason=with_doubt(run, doubt),
            token=self.token,
            # A submission is noted after the scheduler's answer, by when the run may have started.
            submitted=min(filter(None, (self.began, started)), default=None),
            started=started,
            ended=None if run.is_live else max((*self.times("exit"), *self.times("alive")), default=None),
            gpus=next((math.prod(map(int, words)) for words in self.of("asks")), None),
            attempts=attempts,
            output=output or None,
            code=code or None,
        )


def oldest_first(notes: Iterable[Notes]) -> Callable[[Notes], tuple[int, int]]:
    """Returns a sort key. A run that could leave no note has its place by its id."""
    dated = sorted((each.number, each.began) for each in notes if each.began is not None)

    def key(each: Notes) -> tuple[int, int]:
        if each.began is not None:
            return each.began, each.number
        place = bisect(dated, (each.number, 0))
        return (dated[place - 1][1] if place else 0), each.number

    return key


def _is_whole(kind: str, words: list[str]) -> bool:
    """A note may be read while it is written, or be cut short by a full disk."""
    form = _FORMS.get(kind)
    return not form or bool(form.fullmatch(" ".join(words)))


class _Note(NamedTuple):
    time: int
    owner: str
    token: str
    words: list[str]


def read_notes(text: str, names: Container[str]) -> dict[tuple[str, str], tuple[str, Notes]]:
    """Returns each run's notes after the mark of its stack, which is empty for those of the first release."""
    found: dict[tuple[str, str], dict[str, _Note]] = {}
    for name, run_id, event, time, owner, token, rest in _NOTE.findall(text):
        if name in names:
            words = [rest] if event.startswith(_KEPT_AS_TEXT) else rest.split()
            found.setdefault((name, run_id), {})[event] = _Note(int(time), owner, token, words)
    return {key: _of_the_latest(key[1], events) for key, events in found.items()}


def _of_the_latest(run_id: str, events: dict[str, _Note]) -> tuple[str, Notes]:
    """A scheduler gives an id out again, and then the former run's notes lie among the new one's."""
    signed = [note for note in events.values() if note.owner]
    _, owner, token, _ = max(signed, default=_Note(0, "", "", []))
    since = min((note.time for note in signed if note[1:3] == (owner, token)), default=0) - _CLOCK_SKEW_S
    kept = {
        event: (note.time, note.words)
        for event, note in events.items()
        if note[1:3] == (owner, token) or (not note.owner and note.time >= since)
    }
    return owner, Notes(run_id, kept, token)


def note(name: str, run_id: str, event: str, words: str = "", stack: str = "", token: str = "") -> str:
    """Shell that leaves a note, in the stack's folder. `run_id` is a quoted word."""
    signature = f"gpuyard_owner={owner_mark(stack)} gpuyard_tag=.{token} " if token else ""
    values = f"{signature}GPUYARD_DIR=. gpuyard_job={name} gpuyard_run_id={run_id}"
    return call("notes", f"{values} gpuyard_note", event, shell.quote(words))


def mark(name: str, version: str, words: str) -> str:
    """Shell that records the submission of a version, in the stack's folder. `words` is a quoted word."""
    return call("submit_once", "gpuyard_mark", f"{layout.RUNS}/{name}", version, words)


def marked(name: str, versions: Iterable[str]) -> str:
    """Shell that prints the words of `mark`, if the last version that was submitted is one of these."""
    return call("submit_once", "gpuyard_marked", f"{layout.RUNS}/{name}", shell.quote(" ".join(versions)))
