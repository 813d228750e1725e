"""Watching the machine's process list, which has the processes of every lab host too."""

import threading
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def argument_lists():
    """Yields a set that gains the command line of each process that is seen."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.05):
            for process in Path("/proc").iterdir():
                with suppress(OSError):
                    if process.name.isdigit():
                        seen.add((process / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace"))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()
