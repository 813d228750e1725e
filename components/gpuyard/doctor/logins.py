"""The SSH logins of one examination."""

import threading

from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport, UnreachableError

Door = tuple[str, str | None]
"""The first address on the way to a host, and the key that is offered there."""


class Logins:
    """Clusters on one host share its login. One that is refused, by a jump host too, is not tried again."""

    def __init__(self) -> None:
        self._transports: dict[Host, Transport] = {}
        self._locks: dict[Door, threading.Lock] = {}
        self._failures: dict[Door, UnreachableError] = {}

    def to(self, host: Host) -> Transport:
        door = (host.jump, None) if host.jump else (host.address, host.key)
        with self._locks.setdefault(door, threading.Lock()):
            if host not in self._transports:
                self._transports[host] = connect(host)
            if door in self._failures:
                raise self._failures[door]
            try:
                self._transports[host].log_in_once()
            except UnreachableError as error:
                if error.cause.startswith(f"{door[0]} "):
                    self._failures[door] = error
                raise
            return self._transports[host]
