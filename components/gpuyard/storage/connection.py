"""A configured provider's ways to its cluster."""

import threading
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from gpuyard.kinds import importing
from gpuyard.provider.schema import Settings
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.storage import inventory
from gpuyard.storage.files import Storage

# These bring in the stack file's models, which a refresh of scripts can do without.
if TYPE_CHECKING:
    from gpuyard.backends.batch.cluster import BatchKeys
    from gpuyard.backends.batch.queue import Queue
    from gpuyard.backends.hosts.host import Place
    from gpuyard.backends.kubernetes.kubectl import Kubectl


class Cluster:
    """What the resources of one configured provider share, above all its one connection."""

    def __init__(self, settings: Settings, transport: Transport | None = None) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._storage: Storage | None = Storage(transport) if transport else None
        self._builders: dict[str, Transport] = {}

    @property
    def storage(self) -> Storage:
        with self._lock:
            self._storage = self._storage or Storage(connect(self.host))
            return self._storage

    @property
    def transport(self) -> Transport:
        return self.storage.transport

    @property
    def host(self) -> Host:
        return Host(**self.settings.login) if self.settings.login else Host.of_keys(self.settings.batch)

    @cached_property
    def keys(self) -> "BatchKeys":
        with importing:
            from gpuyard.backends.batch.cluster import BatchKeys

        return BatchKeys.model_validate(self.settings.batch)

    def builder(self, build_on: str | None) -> Transport:
        """This machine, or the host that builds for it, with one login for all of its builds."""
        if build_on and build_on in (self.settings.batch.get("ssh"), self.settings.login.get("address")):
            return self.transport
        with self._lock:
            address = build_on or "local"
            self._builders[address] = self._builders.get(address) or connect(Host(address))
            return self._builders[address]

    def queue(self, folder: str) -> "Queue":
        with importing:
            from gpuyard.backends.batch.queue import Queue
            from gpuyard.backends.schedulers import SCHEDULERS

        return Queue(self.transport, SCHEDULERS[str(self.settings.kind)], folder)

    def place(self, folder: str) -> "Queue | Place":
        with importing:
            from gpuyard.backends.hosts.host import Place

        return Place(self.transport, folder) if self.settings.kind == "podman" else self.queue(folder)

    def unused(self, folder: str, stack: str, keep: Collection[str]) -> inventory.Unused:
        return inventory.unused(self.storage, folder, stack, keep, lambda: self.place(folder).sightings())

    def kubectl(self, namespace: str | None = None) -> "Kubectl":
        with importing:
            from gpuyard.backends.kubernetes.kubectl import Kubectl

        return Kubectl(self.settings.context, namespace)
