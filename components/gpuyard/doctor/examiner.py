"""What the checks of every back end share in one examination."""

import threading
from collections.abc import Callable, Iterable, Iterator

from gpuyard.doctor.check import Check
from gpuyard.doctor.registries import Registries, pulled_by
from gpuyard.plan.model import Plan
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport, UnreachableError

Checks = Callable[[], Iterable[Check]]
FirstHop = tuple[str, str | None]
"""The first address on the way to a host, and the key that is offered there."""


class Examiner:
    def __init__(self, plan: Plan, registries: Registries) -> None:
        self.plan, self.registries = plan, registries
        self._transports: dict[Host, Transport] = {}
        self._locks: dict[FirstHop, threading.Lock] = {}
        self._failures: dict[FirstHop, UnreachableError] = {}

    def log_in(self, host: Host) -> Transport:
        """Clusters on one host share a login. A login that the host or its jump host refuses is not tried again."""
        hop = (host.jump, None) if host.jump else (host.address, host.key)
        with self._locks.setdefault(hop, threading.Lock()):
            if host not in self._transports:
                self._transports[host] = connect(host)
            if hop in self._failures:
                raise self._failures[hop]
            try:
                self._transports[host].log_in_once()
            except UnreachableError as error:
                if error.cause.startswith(f"{hop[0]} "):
                    self._failures[hop] = error
                raise
            return self._transports[host]

    def check_images(self, cluster: str) -> Iterator[Check]:
        return map(self.registries.check_image, pulled_by(self.plan.workloads_of(cluster)).values())
