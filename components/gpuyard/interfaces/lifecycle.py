"""What a kind of resource implements, free of gRPC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from gpuyard.provider.schema import Inputs, State
    from gpuyard.storage.connection import Connection

In = TypeVar("In", bound="Inputs")
Out = TypeVar("Out", bound="State")


@dataclass(frozen=True)
class Call:
    connection: "Connection"
    name: str
    """This is the resource's name in the stack."""
    progress: Callable[[str], None]
    """Shows a line beside the resource until the next one. It raises once Pulumi has been interrupted."""
    warn: Callable[[str], None]
    urn: str = ""
    inform: Callable[[str], None] = lambda _: None


class Lifecycle(ABC, Generic[In, Out]):
    inputs: type[In]

    def __init__(self, call: Call) -> None:
        self.call = call
        self.connection = call.connection

    @abstractmethod
    def create(self, inputs: In) -> Out: ...

    def preview(self, inputs: In, state: Out | None) -> Out | None:
        """Returns the state that a create or an update would give, if that can be known. It changes nothing."""
        return None

    def announce(self, values: Mapping[str, Any]) -> None:
        """Warns in a preview of what a create or an update would spend. Some inputs may be unknown yet."""
        return

    def read(self, inputs: In, state: Out) -> tuple[In, Out] | None:
        """Returns the inputs that describe what is really there, or None if it is gone."""
        return inputs, state

    def confirm(self, state: Out) -> None:
        """Every preview and `up` calls this, with or without a refresh. It raises to stop them."""
        return

    def update(self, inputs: In, old: In, state: Out) -> Out:
        return self.create(inputs)

    def delete(self, inputs: In, state: Out) -> None:
        return
