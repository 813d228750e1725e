"""Watching the machine's process list, which has the processes of every lab host too."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def descendants(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                for child in map(int, (thread / "children").read_text().split()):
                    yield child
                    yield from descendants(child)


def command_of(pid: int) -> str:
    """Empty once it has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
    return ""


def end(pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@contextmanager
def argument_lists() -> Iterator[set[str]]:
    """Yields a set that gains the command line of each process that is seen."""
    seen: set[str] = set()
    done = threading.Event()

    def watch() -> None:
        looks: Counter[str] = Counter()
        while not done.wait(0.05):
            # A process that has lived for a second seldom becomes another program.
            for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
                looks[name] += 1
                if looks[name] < 20 or looks[name] % 20 == 0:
                    seen.add(command_of(int(name)))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()
