"""Reading a run's log from shared storage, as it grows."""

import time
from collections.abc import Callable

from gpuyard import shell
from gpuyard.backends.batch import layout
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.run_state import Run

_LONGEST_PAUSE_S = 15


class LogReader:
    """Each call gives what is new. Where a run has several files, a line says which one follows."""

    def __init__(self, queue: Queue, write: Callable[[bytes], object], point: int | None, tail: int | None) -> None:
        self._queue, self._write, self._point, self._tail = queue, write, point, tail
        self._offsets: dict[str, int] = {}
        self._last_file = ""

    @property
    def found_any(self) -> bool:
        return bool(self._offsets)

    def read(self, run: Run) -> bool:
        """Whether there was anything."""
        patterns = " ".join(self._queue.scheduler.log_pattern(run.name, i, self._point) for i in run.scheduler_ids)
        enter = f"cd {shell.quote(f'{self._queue.folder}/{layout.LOGS}')} || exit"
        listing = f'{enter}\nfor file in {patterns}; do [ ! -f "$file" ] || echo "$(wc -c <"$file") $file"; done'
        sizes = {name: int(size) for size, name in map(str.split, self._queue.transport.run(listing).text.splitlines())}
        grown = {name: size for name, size in sizes.items() if size != self._offsets.setdefault(name, 0)}
        for name, size in grown.items():
            if len(sizes) > 1 and name != self._last_file:
                self._write(f"==> {name} <==\n".encode())
            start = self._offsets[name] if size > self._offsets[name] else 0
            last_lines = f" | tail -n {self._tail}" if self._tail is not None else ""
            piece = f"tail -c +{start + 1} {shell.quote(name)} | head -c {size - start}{last_lines}"
            self._queue.transport.run(f"{enter}\n{piece}", on_output=self._write)
            self._offsets[name], self._last_file = size, name
        self._tail = None
        return bool(grown)


def watch(run: Run, refresh: Callable[[Run], Run | None], each_second: Callable[[Run], bool | None]) -> Run:
    """Until the run has ended, or `each_second` is satisfied. The scheduler is asked less and less often.

    `refresh` gives None while the scheduler is silent, which says nothing about the run.
    """
    pause, asked_at = 1.0, time.monotonic()
    while run.is_live and not each_second(run):
        time.sleep(1)
        if time.monotonic() - asked_at >= pause:
            run = refresh(run) or run
            pause, asked_at = min(pause * 1.1, _LONGEST_PAUSE_S), time.monotonic()
    return run
