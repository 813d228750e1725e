"""SSH through OpenSSH itself, over a master connection: one login serves every command and every process."""

import fcntl
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gpuyard.remote import failures, ssh_config
from gpuyard.remote.host import Host
from gpuyard.remote.link import SessionRefusedError
from gpuyard.remote.local import child_process
from gpuyard.remote.process import Process
from gpuyard.remote.transport import CONNECT_TIMEOUT_S, UnreachableError, cut_off

# How long a master outlives its last use.
AFTER_A_LOGIN = "8h"
AFTER_A_COMMAND = "10m"
_NEVER_ASK = {"SSH_ASKPASS": str(Path(__file__).with_name("never_ask.sh")), "SSH_ASKPASS_REQUIRE": "force"}
_one_prompt_at_a_time = threading.Lock()


def may_ask() -> bool:
    """Whether this process has a terminal to itself. Under Pulumi it never has."""
    with suppress(OSError):
        return os.tcgetpgrp(2) == os.getpgrp()
    return False


class Master:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.settings = ssh_config.resolve(host)
        ours = Path.home() / ".ssh" / f"gpuyard-{self.settings.place}"
        # A master that the user opened with their own ControlPath serves too.
        self.socket = Path(self.settings.one("controlpath") or ours)
        self._socket_option = ("-S", str(self.socket).replace("%", "%%"))

    def command(self, *options: str) -> list[str]:
        """Runs `ssh` through the master. The ProxyCommand keeps it from logging in afresh if the master is gone."""
        through = (*self._socket_option, "-oControlMaster=no", "-oProxyCommand=false")
        return ssh_config.ssh_command(replace(self.host, jump=None), *through, *options)

    def is_open(self) -> bool:
        return self.socket.exists() and self._status_of(self.command("-O", "check")) == 0

    def close(self) -> bool:
        return self._status_of(self.command("-O", "exit")) == 0

    def has_outlived_its_ticket(self) -> bool:
        """A ticket is passed on only at the login. Such a master takes no new commands, and lets its own end."""
        if not self.host.kerberos or self._status_of([*self.command("-T"), "sh -c 'klist -s'"]) != 1:
            return False
        return self._status_of(self.command("-O", "stop")) == 0

    @staticmethod
    def _status_of(command: list[str]) -> int:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode

    def open(self, ask: bool) -> None:
        """With `ask`, ssh may prompt on the terminal, for a password, a one-time code or an unknown host key."""
        self.socket.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as turn:
            if ask:
                turn.enter_context(_one_prompt_at_a_time)
            # Commands that start together share one login. Not every home folder can be locked.
            with suppress(OSError):
                fcntl.flock(turn.enter_context(Path(f"{self.socket}.lock").open("w")), fcntl.LOCK_EX)
            if not self.is_open():
                self._log_in(ask)

    def _log_in(self, ask: bool) -> None:
        options = ["-fN", *self._socket_option, "-oControlMaster=auto"]
        options += [f"-oServerAliveInterval={self.settings.probe_interval_s}"]
        options += [f"-oControlPersist={AFTER_A_LOGIN if ask else AFTER_A_COMMAND}", "-oNumberOfPasswordPrompts=1"]
        options += [f"-oConnectTimeout={self.settings.one('connecttimeout') or CONNECT_TIMEOUT_S}"]
        options += ["-oBatchMode=no"] if ask else ["-oBatchMode=yes", "-oStrictHostKeyChecking=yes"]
        # Errors go to a file, since the master would hold a pipe open for as long as it lives.
        with tempfile.NamedTemporaryFile("a+", errors="replace") as errors:
            # The site's banner, which may say how to log in, is no part of ssh's log.
            done = subprocess.run(
                ssh_config.ssh_command(self.host, "-E", errors.name, *options),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=None if ask and may_ask() else errors,
                env=os.environ | ({} if ask else _NEVER_ASK | {"GPUYARD_SSH_LOG": errors.name}),
                start_new_session=not ask,
                check=False,
            )
            errors.seek(0)
            if done.returncode:
                raise self._explained(errors.read())

    def _explained(self, errors: str) -> UnreachableError:
        if "IDENTIFICATION HAS CHANGED" in errors:
            return failures.changed_host_key(self.settings)
        if "Host key verification failed" in errors:
            return failures.unknown_host_key(self.settings)
        if "gpuyard-asked" in errors and (jump := self.settings.jump):
            return failures.refused(ssh_config.resolve(jump))
        if "gpuyard-asked" in errors or "Permission denied" in errors or "Too many authentication" in errors:
            return failures.refused(self.settings)
        last_line = (errors.strip().splitlines() or ["ssh failed"])[-1]
        return failures.no_answer(self.settings, last_line.rpartition(": ")[2])


class OpenSshLink:
    def __init__(self, master: Master) -> None:
        self._master, self._crowding = master, Path(f"{master.socket}.crowded")

    @property
    def is_crowded(self) -> bool:
        """Other processes share the master, so they tell each other through a file."""
        with suppress(OSError):
            return self._crowding.stat().st_mtime >= self._master.socket.stat().st_mtime
        return False

    @contextmanager
    def open_session(self, command: str) -> Iterator[Process]:
        with child_process([*self._master.command("-T"), f"echo; {command}"]) as process:
            # What is read here is that empty line or a login file's noise, and shows that the session has begun.
            if not process.read_output():
                said = b"".join(iter(process.read_errors, b"")).decode(errors="replace").strip()
                if "Session open refused" not in said:
                    raise cut_off(self._master.host.address, said)
                self._crowding.touch()
                raise SessionRefusedError
            yield process

    def dial(self, host: str, port: int) -> AbstractContextManager[Process]:
        return child_process(self._master.command("-W", f"{host}:{port}"))

    def terminal_command(self, command: str) -> list[str]:
        return [*self._master.command("-t", "-oLogLevel=ERROR"), command]
