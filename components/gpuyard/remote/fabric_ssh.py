"""SSH through Fabric: one login, shared by every command of this process."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import fabric
import paramiko
from paramiko.hostkeys import HostKeyEntry

from gpuyard.remote import failures, ssh_config
from gpuyard.remote.host import Host
from gpuyard.remote.process import Process
from gpuyard.remote.ssh_config import Settings
from gpuyard.remote.transport import CONNECT_TIMEOUT_S, MOST_CHANNELS, Transport, UnreachableError
from gpuyard.remote.watchdog import Watchdog

# Paramiko logs a traceback for each failure that is reported properly below.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False
_PACKET = 1 << 15
# No more than this can be on its way to us, which limits the speed on a long line.
_WINDOW = 1 << 24


class FabricTransport(Transport):
    def __init__(self, host: Host) -> None:
        super().__init__(host.address)
        self._host = host
        self._channels = threading.Semaphore(MOST_CHANNELS)
        self._connection: Any = None

    def _log_in(self) -> None:
        settings = ssh_config.resolve(self._host)
        self._connection = _log_in(settings)
        most_missed = int(settings.one("serveralivecountmax"))
        self._watchdog = Watchdog(self._connection.transport, settings.probe_interval_s, most_missed)

    def _session(self) -> paramiko.Transport:
        self.log_in_once()
        session: paramiko.Transport = self._connection.transport
        return session

    @contextmanager
    def start(self, command: str) -> Iterator[Process]:
        with self._channels:
            try:
                channel = self._session().open_session(_WINDOW, timeout=CONNECT_TIMEOUT_S)
                channel.exec_command(command)
            except (paramiko.SSHException, OSError, EOFError) as error:
                raise self.cut_off(str(error)) from None
            with closing(_Channel(channel, self._watchdog)) as process:
                yield process

    @contextmanager
    def dial(self, host: str, port: int) -> Iterator[Process]:
        try:
            channel = self._session().open_channel("direct-tcpip", (host, port), ("", 0), timeout=CONNECT_TIMEOUT_S)
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise self.no_route(host, port, getattr(error, "text", error)) from None
        with closing(_Channel(channel, self._watchdog)) as process:
            yield process

    def terminal_command(self, command: str) -> list[str]:
        # OpenSSH's terminal handling is worth a second login, which a key makes silently.
        options = ("-t", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oLogLevel=ERROR")
        return [*ssh_config.ssh_command(self._host, *options), command]


class _Channel:
    def __init__(self, channel: paramiko.Channel, watchdog: Watchdog) -> None:
        self._channel, self._watchdog = channel, watchdog

    def write(self, data: bytes) -> None:
        # `sendall` would copy all the rest after each packet.
        sent = 0
        while sent < len(data):
            if not (count := self._channel.send(data[sent : sent + _PACKET])):
                raise EOFError
            sent += count
            self._watchdog.note_activity()

    def close_input(self) -> None:
        self._channel.shutdown_write()

    def read_output(self) -> bytes:
        data = self._channel.recv(1 << 18)
        self._watchdog.note_activity()
        return data

    def read_errors(self) -> bytes:
        return self._channel.recv_stderr(1 << 16)

    def close(self) -> None:
        with suppress(OSError, EOFError):
            self._channel.close()


class _RefuseUnknownKeys(paramiko.MissingHostKeyPolicy):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        raise failures.unknown_host_key(self._settings)


def _gateway(settings: Settings) -> Any:
    if jumps := settings.one("proxyjump"):
        earlier, _, last = jumps.rpartition(",")
        return _log_in(ssh_config.resolve(Host(last.removeprefix("ssh://"), jump=earlier or None)))
    # Fabric reads a string as a ProxyCommand, and False as no gateway.
    return settings.expanded(settings.one("proxycommand")) or False


def _needs_agent(settings: Settings) -> bool:
    """With IdentitiesOnly the agent's other keys are not offered: each would count as a failure."""
    if settings.one("identitiesonly") != "yes":
        return True
    for file in settings.key_files():
        with suppress(paramiko.SSHException, ValueError, TypeError, OSError):
            paramiko.PKey.from_path(file)
            return False
    return True


def _log_in(settings: Settings) -> Any:
    host, port = settings.one("hostname"), int(settings.one("port"))
    timeout = int(settings.one("connecttimeout") or CONNECT_TIMEOUT_S)
    connection = fabric.Connection(
        host,
        user=settings.one("user"),
        port=port,
        gateway=_gateway(settings),
        config=fabric.Config(lazy=True, ssh_config=paramiko.SSHConfig()),
        connect_timeout=timeout,
        connect_kwargs={
            "key_filename": [str(file) for file in settings.key_files()],
            "allow_agent": _needs_agent(settings),
            "look_for_keys": False,
            "banner_timeout": timeout,
        },
    )
    connection.client.set_missing_host_key_policy(_RefuseUnknownKeys(settings))
    name = host if port == 22 else f"[{host}]:{port}"
    for kind, key in ssh_config.known_host_keys(settings):
        if entry := HostKeyEntry.from_line(f"{name} {kind} {key}"):
            connection.client.get_host_keys().add(name, kind, entry.key)
    try:
        connection.open()
    except (paramiko.SSHException, OSError, EOFError, ValueError, TypeError) as error:
        session = connection.client.get_transport()
        failure = _explained(error, settings, reached=bool(session and session.initial_kex_done))
        connection.client.close()
        raise failure from None
    if isinstance(connection.transport.sock, socket.socket):
        connection.transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _explained(error: Exception, settings: Settings, reached: bool) -> UnreachableError:
    if isinstance(error, paramiko.BadHostKeyException):
        return failures.changed_host_key(settings)
    if reached:
        return failures.refused(settings)
    reason = next(iter(getattr(error, "errors", {}).values()), error)
    return failures.no_answer(settings, getattr(reason, "strerror", None) or reason)
