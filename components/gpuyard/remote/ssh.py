"""A host that is reached over SSH: through Fabric where that does all that `ssh` would, and else through OpenSSH."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property

from gpuyard.findings import GpuyardError
from gpuyard.kinds import importing
from gpuyard.remote import fabric_limits, failures
from gpuyard.remote.host import Host
from gpuyard.remote.link import BeyondFabricError, Link, SessionRefusedError
from gpuyard.remote.openssh import Master, OpenSshLink, may_ask
from gpuyard.remote.process import Process
from gpuyard.remote.transport import Transport, UnreachableError

# sshd allows 10 on a connection, and counts those that have only just been closed.
_MOST_SESSIONS = 5
_LONGEST_WAIT_FOR_A_SESSION_S = 60


class SshTransport(Transport):
    def __init__(self, host: Host) -> None:
        super().__init__(host.address)
        self._host = host
        self._link: Link | None = None
        self._sessions, self._own_sessions = threading.Semaphore(_MOST_SESSIONS), set[object]()

    @cached_property
    def _master(self) -> Master:
        return Master(self._host)

    @cached_property
    def _has_a_master(self) -> bool:
        return self._host.transport != "fabric" and self._master.is_open()

    @cached_property
    def _takes_fabric(self) -> bool:
        """On a terminal, Fabric must have got in before. Otherwise its attempt might count as a failure."""
        if self._host.transport != "auto":
            return self._host.transport == "fabric"
        settings = self._master.settings
        is_safe = not self._has_a_master and (not may_ask() or fabric_limits.has_got_in(settings))
        return is_safe and fabric_limits.is_enough(settings)

    def open_in_advance(self) -> None:
        with suppress(GpuyardError):
            if self._has_a_master or self._takes_fabric:
                self.log_in_once()
                self.start_a_login_shell()
                self.kept_shell()

    def _log_in(self) -> None:
        if self._takes_fabric:
            with importing:
                from gpuyard.remote.fabric_ssh import FabricLink
            try:
                self._link = FabricLink(self._master.settings)
                fabric_limits.remember(self._master.settings, has_got_in=True)
                return
            except BeyondFabricError as error:
                fabric_limits.remember(self._master.settings, has_got_in=False)
                # With no terminal, OpenSSH could only offer the same keys again.
                if self._host.transport == "fabric" or (error.has_offered_keys and not may_ask()):
                    raise UnreachableError(error.cause, error.fix) from None
        if not self._has_a_master or self._master.has_outlived_its_ticket():
            self._master.open(ask=may_ask())
        self._link = OpenSshLink(self._master)

    @property
    def _logged_in(self) -> Link:
        self.log_in_once()
        assert self._link
        return self._link

    @property
    def is_crowded(self) -> bool:
        return bool(self._link and self._link.is_crowded)

    @contextmanager
    def start(self, command: str) -> Iterator[Process]:
        with self._sessions, ExitStack() as held:
            process = self._once_there_is_room(command, held)
            self._own_sessions.add(process)
            held.callback(self._own_sessions.discard, process)
            yield process

    def _once_there_is_room(self, command: str, held: ExitStack) -> Process:
        """Under `MaxSessions 1` the commands take turns, since another login would take another one-time code."""
        waited, pause = 0.0, 0.02
        while waited < _LONGEST_WAIT_FOR_A_SESSION_S:
            try:
                return held.enter_context(self._logged_in.open_session(command))
            except SessionRefusedError:
                self.close_idle_shells()
                time.sleep(pause := min(pause * 1.5, 0.5))
                waited += 0 if self._own_sessions else pause
        raise failures.no_session(self.address)

    def dial(self, host: str, port: int) -> AbstractContextManager[Process]:
        return self._logged_in.dial(host, port)

    def terminal_command(self, command: str) -> list[str]:
        self.close_idle_shells()
        if self._logged_in.is_crowded:
            # The server counts a session for a moment after its end.
            time.sleep(1)
        return self._logged_in.terminal_command(command)
