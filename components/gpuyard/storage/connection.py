"""The connections of one configured provider to its cluster and to its build hosts."""

import threading
from collections.abc import Collection
from typing import TYPE_CHECKING

from gpuyard.interfaces.backend import backend_of
from gpuyard.kinds import importing
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.storage import inventory
from gpuyard.storage.files import Storage
from gpuyard.storage.place import Place

if TYPE_CHECKING:
    from gpuyard.provider.schema import Settings
    from gpuyard.spec.cluster import C


class Connection:
    """All resources of a provider share this, so that the cluster sees only one login."""

    def __init__(self, settings: "Settings", transport: Transport | None = None) -> None:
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
        return Host(**self.settings.login) if self.settings.login else Host.of(self.settings.batch)

    def keys(self, model: "type[C]") -> "C":
        """Returns the cluster's model, with only those keys that the provider was given."""
        with importing:
            return model.model_validate({"kind": self.settings.kind} | self.settings.batch | self.settings.podman)

    def builder(self, build_on: str | None) -> Transport:
        """Returns the host that builds, by default this machine. All builds on a host share one login."""
        if build_on and build_on in (self.settings.batch.get("ssh"), self.settings.login.get("address")):
            return self.transport
        with self._lock:
            address = build_on or "local"
            self._builders[address] = self._builders.get(address) or connect(Host(address))
            return self._builders[address]

    def place(self, folder: str) -> Place:
        kind = str(self.settings.kind)
        with importing:
            return backend_of(kind).place(kind, self.transport, folder)

    def unused(self, folder: str, stack: str, keep: Collection[str] = ()) -> inventory.Unused:
        return inventory.unused(self.storage, folder, stack, keep, lambda: self.place(folder).queue_entries())
