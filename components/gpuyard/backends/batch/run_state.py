"""The state of a run, from what the scheduler says and from the notes that its script leaves."""

from collections.abc import Sequence

from gpuyard.execution.notes import Notes
from gpuyard.execution.run import QueueEntry, Run, Verdict, failure_on

_TERMINATED = 143


def decide(name: str, notes: Notes, seen: Sequence[QueueEntry], outage: str | None = None) -> Run:
    """`seen` is what the scheduler says of the run's last id. `outage` is why it says nothing."""
    state, reason, code = _live(notes, seen) or _ended(notes, seen, outage)
    if state == "failed" and code and notes.of("failure") and not notes.progress:
        status, rank, where = notes.of("failure")[-1]
        reason = failure_on(int(rank), where, code) if int(status) == code else reason
    node = next((words[0] for words in notes.of("started") if words), None)
    member = next((entry.member for entry in seen), "")
    return notes.with_facts(Run(name, notes.id, state, reason, code, node, notes.scheduler_ids, member))


def _live(notes: Notes, seen: Sequence[QueueEntry]) -> Verdict | None:
    # A scheduler takes a moment to see that a script has ended.
    for state in ("queued",) if notes.has_succeeded else ("running", "queued"):
        for entry in seen:
            if entry.state == state:
                return Verdict(entry.state, entry.reason or notes.progress)
    return None


def _ended(notes: Notes, seen: Sequence[QueueEntry], outage: str | None) -> Verdict:
    failures = [status for status in notes.statuses if status]
    if notes.has_succeeded:
        return Verdict("stopped", "it was idle", 0) if notes.of("stopped") else Verdict("succeeded", None, 0)
    if outage and not notes.all_ended:
        return Verdict("unknown", outage)
    if notes.of("paused"):
        return Verdict("stopped")
    cancelled = next((entry for entry in seen if entry.state == "cancelled"), None)
    if cancelled or notes.of("cancelled"):
        return Verdict("cancelled", (cancelled.reason if cancelled else None) or notes.progress)
    if failed := next((entry for entry in seen if entry.state == "failed"), None):
        own = next((status for status in failures if status != _TERMINATED), None)
        return Verdict("failed", failed.reason or notes.progress, own or failed.exit_code)
    if failures:
        stopped = "it was stopped: by its time limit, or by a cancel" if failures[0] == _TERMINATED else None
        return Verdict("failed", stopped or notes.progress, failures[0])
    if seen and all(entry.state == "succeeded" for entry in seen):
        return Verdict("succeeded", None, 0)
    return Verdict("unknown", "the scheduler has forgotten it, and it left no exit status")
