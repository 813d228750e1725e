"""SSH through Fabric: one login, shared by every command of this process."""

import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import fabric
import paramiko
from paramiko.hostkeys import HostKeyEntry

from gpuyard.findings import GpuyardError
from gpuyard.remote import failures, ssh_config
from gpuyard.remote.link import BeyondFabricError, SessionRefusedError
from gpuyard.remote.process import Process
from gpuyard.remote.ssh_config import Settings
from gpuyard.remote.transport import CONNECT_TIMEOUT_S, cut_off, no_route
from gpuyard.remote.watchdog import Watchdog

# Paramiko logs a traceback for each failure that is reported properly below.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False
_PACKET = 1 << 15
# No more than this can be on its way to us, which limits the speed on a long line.
_WINDOW = 1 << 24


class FabricLink:
    def __init__(self, settings: Settings) -> None:
        self._host, self.is_crowded = settings.host, False
        self._connection = _log_in(settings)
        self._session: paramiko.Transport = self._connection.transport
        most_missed = int(settings.one("serveralivecountmax"))
        self._watchdog = Watchdog(self._session, settings.probe_interval_s, most_missed)

    @contextmanager
    def open_session(self, command: str) -> Iterator[Process]:
        try:
            channel = self._session.open_session(_WINDOW, timeout=CONNECT_TIMEOUT_S)
            channel.exec_command(command)
        except (paramiko.SSHException, OSError, EOFError) as error:
            # Of two refusals at once, Paramiko keeps the reason of only one.
            if isinstance(error, paramiko.ChannelException) or (
                "Unable to open" in str(error) and self._session.is_active()
            ):
                self.is_crowded = True
                raise SessionRefusedError from None
            raise cut_off(self._host.address, str(error)) from None
        with closing(_Channel(channel, self._watchdog)) as process:
            yield process

    @contextmanager
    def dial(self, host: str, port: int) -> Iterator[Process]:
        try:
            channel = self._session.open_channel("direct-tcpip", (host, port), ("", 0), timeout=CONNECT_TIMEOUT_S)
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise no_route(self._host.address, host, port, getattr(error, "text", error)) from None
        with closing(_Channel(channel, self._watchdog)) as process:
            yield process

    def terminal_command(self, command: str) -> list[str]:
        # OpenSSH's terminal handling is worth a second login, which a key makes silently.
        options = ("-t", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oLogLevel=ERROR")
        return [*ssh_config.ssh_command(self._host, *options), command]


class _NeverAsking(paramiko.Transport):
    def auth_interactive_dumb(self, *_: Any, **__: Any) -> list[str]:
        """Paramiko would send a line of standard input as the one-time code."""
        raise paramiko.AuthenticationException("It wants more than a key.")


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
        raise BeyondFabricError(failures.unknown_host_key(self._settings), has_offered_keys=False)


def _gateway(settings: Settings) -> Any:
    if settings.jump:
        return _log_in(ssh_config.resolve(settings.jump))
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
            "transport_factory": _NeverAsking,
        },
    )
    connection.client.set_missing_host_key_policy(_RefuseUnknownKeys(settings))
    name = host if port == 22 else f"[{host}]:{port}"
    revoked = {row[3] for row in settings.known_hosts_rows if row[0] == "@revoked"}
    for names, kind, key, *_ in settings.known_hosts_rows:
        if names[0] != "@" and key not in revoked and (entry := HostKeyEntry.from_line(f"{name} {kind} {key}")):
            connection.client.get_host_keys().add(name, kind, entry.key)
    try:
        connection.open()
        if not connection.transport.is_authenticated():
            raise paramiko.AuthenticationException("It wants a second key.")
    except (paramiko.SSHException, OSError, EOFError, ValueError, TypeError) as error:
        session = connection.client.get_transport()
        failure = _explained(error, settings, reached=bool(session and session.initial_kex_done))
        connection.client.close()
        raise failure from None
    if isinstance(connection.transport.sock, socket.socket):
        connection.transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _explained(error: Exception, settings: Settings, reached: bool) -> GpuyardError:
    if isinstance(error, paramiko.BadHostKeyException):
        return BeyondFabricError(failures.changed_host_key(settings), has_offered_keys=False)
    if reached:
        return BeyondFabricError(failures.refused(settings), has_offered_keys=True)
    if isinstance(error, paramiko.ssh_exception.IncompatiblePeer):
        return BeyondFabricError(failures.no_answer(settings, error), has_offered_keys=False)
    reason = next(iter(getattr(error, "errors", {}).values()), error)
    return failures.no_answer(settings, getattr(reason, "strerror", None) or reason)
