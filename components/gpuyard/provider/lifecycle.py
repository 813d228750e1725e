"""What a kind of resource implements, free of gRPC."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.provider.schema import Inputs, Settings, State
from gpuyard.provider.storage import Storage
from gpuyard.remote.connect import connect

In = TypeVar("In", bound=Inputs)
Out = TypeVar("Out", bound=State)


class Cluster:
    """What the resources of one configured provider share, above all its one connection."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._storage: Storage | None = None

    @property
    def storage(self) -> Storage:
        assert self.settings.ssh
        with self._lock:
            self._storage = self._storage or Storage(connect(self.settings.ssh))
            return self._storage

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
