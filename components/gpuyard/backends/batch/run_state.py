"""The state of a run, from what the scheduler says and from the notes that its script leaves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuyard.execution.run import Run, RunState, failure_on, progress_of
from gpuyard.interfaces.scheduler import Sighting
from gpuyard.spec.units import whole_number

_TERMINATED = 143
# Notes this much older than the submission are from a former job that had the same id.
_CLOCK_SKEW_S = 120
_NUMBER = "[0-9]{1,20}"
_FORMS = {
    "exit": re.compile(rf"{_NUMBER} {_NUMBER}( {_NUMBER}( .*)?)?"),
    "failure": re.compile(rf"{_NUMBER} {_NUMBER} \S+"),
}


@dataclass
class Notes:
    """Events by name, each with its time and its words."""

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


def decide(name: str, notes: Notes, seen: Sequence[Sighting], outage: str | None = None) -> Run:
    """`seen` is what the scheduler says of the run's last id. `outage` is why it says nothing."""
    state, reason, code = _live(notes, seen) or _ended(notes, seen, outage)
    if state == "failed" and code and notes.of("failure") and not notes.progress:
        status, rank, where = notes.of("failure")[-1]
        reason = failure_on(int(rank), where, code) if int(status) == code else reason
    node = next((words[0] for words in notes.of("started") if words), None)
    return Run(name, notes.id, state, reason, code, node, notes.scheduler_ids)


Verdict = tuple[RunState, str | None, int | None]


def _live(notes: Notes, seen: Sequence[Sighting]) -> Verdict | None:
    for state in ("running", "queued"):
        for sighting in seen:
            if sighting.state == state:
                return sighting.state, sighting.reason or notes.progress, None
    return None


def _ended(notes: Notes, seen: Sequence[Sighting], outage: str | None) -> Verdict:
    failures = [status for status in notes.statuses if status]
    if notes.all_ended and not failures:
        return ("stopped", "it was idle", 0) if notes.of("stopped") else ("succeeded", None, 0)
    if outage and not notes.all_ended:
        return "unknown", outage, None
    if notes.of("paused"):
        return "stopped", None, None
    cancelled = next((sighting for sighting in seen if sighting.state == "cancelled"), None)
    if cancelled or notes.of("cancelled"):
        return "cancelled", (cancelled.reason if cancelled else None) or notes.progress, None
    if failed := next((sighting for sighting in seen if sighting.state == "failed"), None):
        own = next((status for status in failures if status != _TERMINATED), None)
        return "failed", failed.reason or notes.progress, own or failed.exit_code
    if failures:
        stopped = "it was stopped: by its time limit, or by a cancel" if failures[0] == _TERMINATED else None
        return "failed", stopped or notes.progress, failures[0]
    if seen and all(sighting.state == "succeeded" for sighting in seen):
        return "succeeded", None, 0
    return "unknown", "the scheduler has forgotten it, and it left no exit status", None
