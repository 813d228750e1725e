"""What a kind of resource implements, free of gRPC."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.podman.host import Place
from gpuyard.backends.schedulers import SCHEDULERS
from gpuyard.provider.schema import Inputs, Settings, State
from gpuyard.provider.storage import Storage
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.spec.batch import BatchKeys

In = TypeVar("In", bound=Inputs)
Out = TypeVar("Out", bound=State)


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
        return Host(**self.settings.login) if self.settings.login else Host.of(self.keys)

    @cached_property
    def keys(self) -> BatchKeys:
        return BatchKeys.model_validate(self.settings.batch)

    def builder(self, build_on: str | None) -> Transport:
        """This machine, or the host that builds for it, with one login for all of its builds."""
        if build_on and build_on in (self.settings.batch.get("ssh"), self.settings.login.get("address")):
            return self.transport
        with self._lock:
            address = build_on or "local"
            self._builders[address] = self._builders.get(address) or connect(Host(address))
            return self._builders[address]

    def queue(self, folder: str) -> Queue:
        return Queue(self.transport, SCHEDULERS[str(self.settings.kind)], folder)

    def place(self, folder: str) -> Queue | Place:
        return Place(self.transport, folder) if self.settings.kind == "podman" else self.queue(folder)

    def kubectl(self, namespace: str | None = None) -> Kubectl:
        return Kubectl(self.settings.context, namespace)


@dataclass(frozen=True)
class Call:
    cluster: Cluster
    name: str
    """The resource's name in the stack."""
    progress: Callable[[str], None]
    """Shows a line beside the resource until the next one. It raises once Pulumi has been interrupted."""
    warn: Callable[[str], None]


class Lifecycle(ABC, Generic[In, Out]):
    inputs: type[In]
    state: type[Out]

    def __init__(self, call: Call) -> None:
        self.call = call
        self.cluster = call.cluster

    @abstractmethod
    def create(self, inputs: In) -> Out: ...

    def preview(self, inputs: In, state: Out | None) -> Out | None:
        """The state that a create or an update would give, if it can be known. Changes nothing."""
        return None

    def announce(self, values: Mapping[str, Any]) -> None:
        """In a preview of a create or an update, whose inputs may be unknown yet: says what it would spend."""
        return

    def read(self, inputs: In, state: Out) -> tuple[In, Out] | None:
        """The inputs that describe what is really there, or None if it is gone."""
        return inputs, state

    def confirm(self, state: Out) -> None:
        """Called on every preview and up, with or without a refresh. Raises to stop them."""
        return

    def update(self, inputs: In, old: In, state: Out) -> Out:
        return self.create(inputs)

    def delete(self, inputs: In, state: Out) -> None:
        return
