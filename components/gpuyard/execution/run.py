"""A run of a job, in the same terms on every kind of cluster."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

RunState = Literal["queued", "running", "succeeded", "failed", "cancelled", "stopped", "unknown"]
LIVE_STATES = ("queued", "running")
TIME_LIMIT = "it reached its time limit"
PARENT_FAILED = "it never ran: the job that it comes after did not succeed"
WAITS_FOR_PARENT = "waiting for the job that it comes after"
VISIT = "it is a `gpuyard shell` or a `gpuyard exec`"
_LONGEST_PAUSE_S = 15


class Attempt(NamedTuple):
    """One start of one of a run's points."""

    point: int
    started: int
    until: int
    """This is its end, or else the last sign of it."""
    exit_code: int | None = None
    nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    name: str
    id: str
    state: RunState
    reason: str | None = None
    exit_code: int | None = None
    node: str | None = None
    """This is the run's first node, once it has started."""
    scheduler_ids: tuple[str, ...] = ()
    """A run can have several, since on PBS each restart is a new job."""
    member: str = ""
    """Where a scheduler has several clusters, this names the one that took the run."""
    token: str = ""
    submitted: int | None = None
    started: int | None = None
    ended: int | None = None
    """These times are in seconds since 1970, by the cluster's clock."""
    output: str | None = None
    code: str | None = None
    """These are its OUTPUT_DIR and its CODE_DIR, once it has started."""
    gpus: int | None = None
    """Each of its points holds this many, over all nodes."""
    attempts: tuple[Attempt, ...] = ()
    digest: str | None = None
    """This is its image's, where the cluster itself tells that."""

    @property
    def short_id(self) -> str:
        """This leaves out the server's name, which PBS adds."""
        return re.split(r"[.\[]", self.id)[0]

    @property
    def is_live(self) -> bool:
        return self.state in LIVE_STATES


@dataclass(frozen=True)
class QueueEntry:
    """One line of a scheduler's queue or history: a job, or some points of an array."""

    id: str
    state: RunState
    reason: str | None = None
    exit_code: int | None = None
    tag: str = ""
    member: str = ""
    submitted: int | None = None
    command: str = ""
    """This is the command that submitted it, where the scheduler remembers that."""


class Verdict(NamedTuple):
    state: RunState
    reason: str | None = None
    exit_code: int | None = None


def failure_on(rank: int, node: str, status: int) -> str:
    """Words the reason of a run in which one of several nodes failed."""
    return f"node {rank} ({node}) failed with status {status}"


def progress_of(succeeded: int, points: int) -> str | None:
    """Words the reason of an array or a sweep that has no other."""
    return f"{succeeded} of {points} points succeeded" if points > 1 else None


def with_doubt(run: Run, doubt: str | None) -> str | None:
    """Words the reason of a run whose shell noticed something amiss, such as a failure before a `|`."""
    return "; ".join(filter(None, (run.reason, doubt if run.state != "cancelled" else None))) or None


def watch(run: Run, refresh: Callable[[Run], Run | None], each_second: Callable[[Run], bool | None]) -> Run:
    """Waits until the run has ended, or `each_second` returns True. The cluster is asked less and less often.

    `refresh` gives None while the cluster is silent, which says nothing about the run.
    """
    pause, asked_at, step = 0.5, time.monotonic(), 0.05
    while run.is_live and not each_second(run):
        # Someone is likely to be waiting for a run's first lines.
        time.sleep(step := min(step * 1.05, 1))
        if time.monotonic() - asked_at >= pause:
            run = refresh(run) or run
            pause, asked_at = min(pause * 1.1, _LONGEST_PAUSE_S), time.monotonic()
    return run
