"""SSH through Fabric: one login, shared by every command of this process."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fabric
import paramiko
from paramiko.hostkeys import HostKeyEntry

from gpuyard.remote import ssh_config
from gpuyard.remote.ssh_config import Settings
from gpuyard.remote.transport import Process, Transport, UnreachableError

CONNECT_TIMEOUT_S = 20
# sshd allows 10 on a connection, and counts those that have only just been closed.
MOST_CHANNELS = 4

# Paramiko logs a traceback for each failure that is reported properly below.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class _Channel:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def write(self, data: bytes) -> None:
        self._channel.sendall(data)

    def close_input(self) -> None:
        self._channel.shutdown_write()

    def read_output(self) -> bytes:
        return self._channel.recv(1 << 18)

    def read_errors(self) -> bytes:
        return self._channel.recv_stderr(1 << 16)


class FabricTransport(Transport):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        self._lock = threading.Lock()
        self._channels = threading.Semaphore(MOST_CHANNELS)
        self._connection: Any = None
        self._failure: UnreachableError | None = None

    def _session(self) -> paramiko.Transport:
        with self._lock:
            # A failed login is never tried again: three failures lock an account at some sites.
            if self._connection is None and self._failure is None:
                try:
                    self._connection = _log_in(ssh_config.resolve(self.address))
                except UnreachableError as error:
                    self._failure = error
            if self._failure:
                raise self._failure
            session: paramiko.Transport = self._connection.transport
            return session

    @contextmanager
    def start(self, command: str) -> Iterator[Process]:
        with self._channels:
            try:
                channel = self._session().open_session(timeout=CONNECT_TIMEOUT_S)
                channel.exec_command(command)
            except (paramiko.SSHException, OSError, EOFError) as error:
                raise self.cut_off(str(error)) from None
            try:
                yield _Channel(channel)
            finally:
                with suppress(OSError, EOFError):
                    channel.close()


class _RefuseUnknownKeys(paramiko.MissingHostKeyPolicy):
    def __init__(self, address: str) -> None:
        self._address = address

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        cause = f"The host key of {self._address} is not in your known_hosts ({key.fingerprint})."
        fix = f"Run `{ssh_config.by_hand(self._address)}` once, and accept the key if the site publishes it."
        raise UnreachableError(cause, fix)


def _gateway(settings: Settings) -> Any:
    if jumps := settings.one("proxyjump"):
        earlier, _, last = jumps.rpartition(",")
        return _log_in(ssh_config.resolve(last.removeprefix("ssh://"), *(["-J", earlier] if earlier else [])))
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
    address, host, port = settings.address, settings.one("hostname"), int(settings.one("port"))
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
    connection.client.set_missing_host_key_policy(_RefuseUnknownKeys(address))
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
    _keep_alive(connection.transport)
    return connection


def _explained(error: Exception, settings: Settings, reached: bool) -> UnreachableError:
    address, by_hand = settings.address, ssh_config.by_hand(settings.address)
    if isinstance(error, paramiko.BadHostKeyException):
        cause = f"The host key of {address} is not the one in your known_hosts: it is {error.key.fingerprint}."
        fix = f"If the site has changed it, run `ssh-keygen -R '{settings.host_key_name}'`, then `{by_hand}`."
        return UnreachableError(cause, fix)
    if reached:
        cause = f"{address} refused the login of {settings.one('user')}. It was not tried again."
        return UnreachableError(cause, f"Make `{by_hand}` work with a key, and `ssh-add` one with a passphrase.")
    reason = next(iter(getattr(error, "errors", {}).values()), error)
    cause = f"{address} does not answer: {getattr(reason, 'strerror', None) or reason}."
    return UnreachableError(cause, f"Check your network or VPN, and try `{by_hand}`.")


def _keep_alive(session: paramiko.Transport) -> None:
    """Ends a connection that has gone dead within about a minute, and sends small packets at once."""
    session.set_keepalive(15)
    if isinstance(session.sock, socket.socket):
        session.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):
            session.sock.setsockopt(socket.IPPROTO_TCP, option, 45_000)
