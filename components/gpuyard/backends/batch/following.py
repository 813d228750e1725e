"""Following runs by their notes. Sites forbid asking the scheduler often, so commands share its answers."""

import fcntl
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, repeat

from gpuyard.backends.batch.run_state import decide
from gpuyard.backends.batch.runs import Runs
from gpuyard.execution.run import QueueEntry, Run
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import cache_folder

_FIRST_MINUTE = (2, 4, 8, 16, 29)


def pauses_between_questions(interval: int) -> Iterator[int]:
    """A site that wants a longer interval than the usual minute gets fewer questions in the first minute too."""
    return chain(_FIRST_MINUTE if interval <= 60 else _FIRST_MINUTE[2:3], repeat(interval))


class Follower:
    def __init__(self, runs: Runs, interval: int) -> None:
        self._runs, self._interval, self._pauses = runs, interval, pauses_between_questions(interval)
        self._began = time.time()
        self._due = self._began + next(self._pauses)
        self._endings: dict[str, tuple[Iterator[int], float]] = {}
        self._shared = cache_folder() / "queues" / short_hash(runs.queue.transport.address, runs.queue.folder)

    def refreshed(self, run: Run, keys: Mapping[str, str]) -> Run | None:
        """Returns None if the scheduler was asked, and doesn't answer."""
        notes = self._runs.notes_of(run)
        if notes and notes.has_succeeded:
            return decide(run.name, notes, [])
        # Only the scheduler knows why a run has failed, and whether it comes again.
        seems_ended = notes and (notes.all_ended or notes.of("cancelled") or notes.of("paused"))
        if seems_ended and self._is_time_for_the_verdict(run):
            return self._ask(run, keys)
        if time.time() >= self._due:
            self._due = time.time() + (pause := next(self._pauses))
            return self._from_any_command(run, keys) if pause >= self._interval else self._ask(run, keys)
        if not notes:
            return run
        is_running = run.state == "running" or any(attempt.exit_code is None for attempt in notes.attempts)
        entry = QueueEntry(run.id, "running") if is_running else QueueEntry(run.id, "queued", run.reason)
        noted = decide(run.name, notes, [replace(entry, member=run.member)])
        return noted if noted.is_live else run

    def _is_time_for_the_verdict(self, run: Run) -> bool:
        pauses, due = self._endings.get(run.id) or (chain([1], pauses_between_questions(self._interval)), 0.0)
        if is_due := time.time() >= due:
            self._endings[run.id] = pauses, time.time() + next(pauses)
        return is_due

    def _ask(self, run: Run, keys: Mapping[str, str]) -> Run | None:
        found = next(iter(self._runs.find(keys, only=run.id)), None)
        return None if self._runs.outage and (found is None or found.state == "unknown") else found

    def _from_any_command(self, run: Run, keys: Mapping[str, str]) -> Run | None:
        with ExitStack() as held:
            with suppress(OSError, ValueError, TypeError):
                self._shared.parent.mkdir(parents=True, exist_ok=True)
                fcntl.flock(held.enter_context(self._shared.with_suffix(".lock").open("w")), fcntl.LOCK_EX)
                asked_at, live = json.loads(self._shared.read_text())
                is_fresh = max(self._began, time.time() - self._interval) < asked_at <= time.time()
                if is_fresh and run.scheduler_ids[-1:] and run.scheduler_ids[-1] in live:
                    return run
            asked_at, found = time.time(), self._ask(run, keys)
            with suppress(OSError):
                self._shared.write_text(json.dumps([asked_at, [entry.id for entry in self._runs.live]]))
            return found
