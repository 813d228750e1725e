"""A command on a terminal, with someone typing."""

import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager, suppress


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self.screen = process, descriptor, ""
        self._matched = 0

    def _read(self):
        assert select.select([self._descriptor], [], [], 120)[0], f"nothing more came after:\n{self.screen}"
        with suppress(OSError):
            self.screen += (text := os.read(self._descriptor, 4096).decode(errors="replace"))
            return text
        return ""

    def expect(self, pattern):
        while not (found := re.compile(pattern).search(self.screen, self._matched)):
            assert self._read(), f"it ended without {pattern!r}:\n{self.screen}"
        self._matched = found.end()
        return found

    def type(self, line):
        os.write(self._descriptor, f"{line}\n".encode())

    def hang_up(self):
        """As when its window is closed. The number stays taken, so that it can be closed as usual."""
        os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), self._descriptor)
        os.close(nothing)

    def status(self):
        return self.process.wait(120)


@contextmanager
def terminal(*command, **options):
    ours, theirs = pty.openpty()
    # The tests may have been started by nohup, or in the background.
    words = ["env", "--default-signal=HUP,INT", "setsid", "--ctty", "--wait", *map(str, command)]
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, **options) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
