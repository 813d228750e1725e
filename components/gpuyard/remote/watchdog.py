"""Ending a Fabric connection whose host has gone silent, which Paramiko would wait on for ever."""

import threading
import time
from contextlib import suppress

import paramiko


class Watchdog:
    """Does what OpenSSH's ServerAliveInterval and ServerAliveCountMax do."""

    def __init__(self, session: paramiko.Transport, interval_s: int, most_missed: int) -> None:
        self._session, self._interval_s, self._timeout_s = session, interval_s, interval_s * max(1, most_missed)
        self._last_activity = time.monotonic()
        for task in (self._probe, self._watch):
            threading.Thread(target=task, daemon=True).start()

    def note_activity(self) -> None:
        """Any traffic shows that the host is alive: on a slow line, a probe waits behind an upload."""
        self._last_activity = time.monotonic()

    def _probe(self) -> None:
        with suppress(paramiko.SSHException, OSError, EOFError):
            while self._session.is_active():
                time.sleep(self._interval_s)
                self._session.global_request("keepalive@openssh.com", wait=True)
                self.note_activity()

    def _watch(self) -> None:
        while self._session.is_active() and time.monotonic() - self._last_activity < self._timeout_s + self._interval_s:
            time.sleep(1)
        self._session.close()
