"""SSH through OpenSSH itself, over a master connection: one login serves every command and every process."""

import hashlib
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from gpuyard.remote import failures, ssh_config
from gpuyard.remote.host import Host
from gpuyard.remote.local import child_process
from gpuyard.remote.process import Process
from gpuyard.remote.transport import CONNECT_TIMEOUT_S, MOST_CHANNELS, Transport, UnreachableError

# How long a master outlives its last use.
AFTER_A_LOGIN = "8h"
AFTER_A_COMMAND = "10m"


class Master:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.settings = ssh_config.resolve(host)
        place = "\0".join(self.settings.one(name) for name in ("user", "hostname", "port"))
        ours = Path.home() / ".ssh" / f"gpuyard-{hashlib.sha256(place.encode()).hexdigest()[:12]}"
        # A master that the user opened with their own ControlPath serves too.
        self.socket = Path(self.settings.one("controlpath") or ours)
        self._socket_option = ("-S", str(self.socket).replace("%", "%%"))

    def command(self, *options: str) -> list[str]:
        """Runs `ssh` through the master. The ProxyCommand keeps it from logging in afresh if the master is gone."""
        through = (*self._socket_option, "-oControlMaster=no", "-oProxyCommand=false")
        return ssh_config.ssh_command(replace(self.host, jump=None), *through, *options)

    def is_open(self) -> bool:
        return self.socket.exists() and self._control("check")

    def close(self) -> bool:
        return self._control("exit")

    def _control(self, request: str) -> bool:
        done = subprocess.run(self.command("-O", request), stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return done.returncode == 0

    def open(self, ask: bool) -> None:
        """With `ask`, ssh may prompt on the terminal, for a password, a one-time code or an unknown host key."""
        self.socket.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        options = ["-fN", *self._socket_option, "-oControlMaster=auto"]
        options += [f"-oServerAliveInterval={self.settings.probe_interval_s}"]
        options += [f"-oControlPersist={AFTER_A_LOGIN if ask else AFTER_A_COMMAND}", "-oNumberOfPasswordPrompts=1"]
        options += [f"-oConnectTimeout={self.settings.one('connecttimeout') or CONNECT_TIMEOUT_S}"]
        options += ["-oBatchMode=no"] if ask else ["-oBatchMode=yes", "-oStrictHostKeyChecking=yes"]
        # Errors go to a file, since the master would hold a pipe open for as long as it lives.
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            command = ssh_config.ssh_command(self.host, *options)
            quiet = subprocess.DEVNULL
            done = subprocess.run(
                command, stdin=quiet, stdout=quiet, stderr=errors, start_new_session=not ask, check=False
            )
            errors.seek(0)
            if done.returncode:
                raise self._explained(errors.read())

    def _explained(self, errors: str) -> UnreachableError:
        if "IDENTIFICATION HAS CHANGED" in errors:
            return failures.changed_host_key(self.settings)
        if "Host key verification failed" in errors:
            return failures.unknown_host_key(self.settings)
        if "Permission denied" in errors or "Too many authentication" in errors:
            return failures.refused(self.settings)
        last_line = (errors.strip().splitlines() or ["ssh failed"])[-1]
        return failures.no_answer(self.settings, last_line.rpartition(": ")[2])


class OpenSshTransport(Transport):
    def __init__(self, master: Master) -> None:
        super().__init__(master.host.address)
        self._master = master
        self._channels = threading.Semaphore(MOST_CHANNELS)

    def _log_in(self) -> None:
        if not self._master.is_open():
            self._master.open(ask=False)

    @contextmanager
    def start(self, command: str) -> Iterator[Process]:
        self.log_in_once()
        with self._channels, child_process([*self._master.command("-T"), command]) as process:
            yield process

    def dial(self, host: str, port: int) -> AbstractContextManager[Process]:
        self.log_in_once()
        return child_process(self._master.command("-W", f"{host}:{port}"))

    def terminal_command(self, command: str) -> list[str]:
        self.log_in_once()
        return [*self._master.command("-t", "-oLogLevel=ERROR"), command]
