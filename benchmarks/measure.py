"""Timing a command, watching the memory of our processes, and judging a ratio."""

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import descendants


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    beside: str
    theirs: float
    at_most: float | None = None
    """The target, for ours over theirs."""
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_missed(self) -> bool:
        return self.at_most is not None and self.ratio > self.at_most

    def __str__(self) -> str:
        def amount(value: float) -> str:
            return f"{value:.{2 if value < 1 else 1 if value < 100 else 0}f} {self.unit}"

        target = "" if self.at_most is None else f"{self.at_most:g}" + ", missed" * self.is_missed
        cells = (
            self.what,
            amount(self.ours),
            self.beside,
            amount(self.theirs),
            f"{self.ratio:.{3 if self.ratio < 0.03 else 2}f}",
            target,
        )
        return f"| {' | '.join(cells)} |"


HEADER = "| What | gpuyard | Beside | Theirs | Ratio | At most |\n|---|---|---|---|---|---|"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: object, folder: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(
        words, cwd=folder, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(rounds: Iterable[Iterable[float]]) -> list[float]:
    """Each round times all of the rivals in turn, so a busy minute slows them alike."""
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@dataclass
class Memory:
    peak_mb: float = 0


@contextmanager
def memory_of_our_python() -> Iterator[Memory]:
    """The largest high-water mark among the Python processes below this one: program, provider and commands."""
    memory, done = Memory(), threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            for process in (Path("/proc", str(pid)) for pid in descendants(os.getpid())):
                with suppress(OSError, KeyError):
                    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
                    if (process / "exe").readlink().name.startswith("python"):
                        memory.peak_mb = max(memory.peak_mb, int(status["VmHWM"].split()[0]) / 1024)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield memory
    finally:
        done.set()
        watcher.join()
