"""Data in a folder of a login node or a host, and the commit to which a model's branch is pinned."""

from contextlib import AbstractContextManager, nullcontext

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.lifecycles.artifact import tidy_up
from gpuyard.lifecycles.data import DataLifecycle, at_its_line
from gpuyard.provider.schema import DataInputs, DataState, PinInputs, PinState
from gpuyard.storage.data import hub
from gpuyard.storage.data.store import Store


class DataInAFolder(DataLifecycle[DataInputs]):
    inputs = DataInputs

    def store(self, inputs: DataInputs) -> AbstractContextManager[Store]:
        return nullcontext(Store.of(self.connection.transport, inputs.folder, inputs.stack, inputs.store))

    def create(self, inputs: DataInputs, first_version: str = "") -> DataState:
        claim = shell.join(["claim", inputs.artifact, inputs.stack, inputs.path])
        if (result := self.connection.storage.call(f"cd {shell.quote(inputs.folder)} && {claim}")).status:
            raise GpuyardError(f"{inputs.folder} can't be written: {result.tail(2)}", "Check your quota.")
        return super().create(inputs, first_version)

    def is_intact(self, inputs: DataInputs) -> bool:
        """Without its record, `gpuyard clean` would take it for unused."""
        is_recorded = self.connection.storage.conditions(inputs.folder, inputs.stack).get(inputs.path)
        return bool(is_recorded) and super().is_intact(inputs)

    def delete(self, inputs: DataInputs, state: DataState) -> None:
        tidy_up(self.call, inputs.folder, inputs.stack, only=inputs.artifact)
        super().delete(inputs, state)


class Pin(Lifecycle[PinInputs, PinState]):
    """No refresh asks the Hub, so a branch moves only when the stack file does."""

    inputs = PinInputs

    def create(self, inputs: PinInputs) -> PinState:
        with at_its_line(inputs.name, inputs.repository, inputs.line):
            return PinState(commit=hub.commit_of(inputs.repository, inputs.revision, inputs.secrets.get("token", "")))

    def preview(self, inputs: PinInputs, state: PinState | None) -> PinState:
        return self.create(inputs)
