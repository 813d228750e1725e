"""What a SIF, a virtualenv and a snapshot of code have in common, and the resource that tidies up after them."""

from abc import abstractmethod
from typing import TypeVar

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Call, Lifecycle, Out
from gpuyard.provider.schema import ArtifactInputs, State, TidyInputs
from gpuyard.remote.process import Result
from gpuyard.storage import inventory

In = TypeVar("In", bound=ArtifactInputs)


def tidy_up(call: Call, folder: str, stack: str, only: str | None = None) -> None:
    """For a delete, which comes after that of the scripts. A script that is still there has a new owner."""
    found = call.connection.unused(folder, stack, keep=())
    chosen = {made: path for made, path in found.free.items() if only in (None, made)}
    inventory.discard(call.connection.transport, folder, chosen)
    if only in found.held:
        call.warn(
            f"{found.held[only]} stays while a job may need it. "
            "After that, an `up` or `gpuyard clean` of its folder removes it."
        )


class ArtifactLifecycle(Lifecycle[In, Out]):
    """An update makes the new version beside the old one, which Tidy removes once no job needs it."""

    @abstractmethod
    def is_intact(self, inputs: In, state: Out) -> bool: ...

    def read(self, inputs: In, state: Out) -> tuple[In, Out]:
        return inputs.model_copy(update={"intact": self.is_intact(inputs, state)}), state

    def delete(self, inputs: In, state: Out) -> None:
        tidy_up(self.call, inputs.folder, inputs.stack, only=inputs.artifact)

    def condition(self, inputs: In) -> str:
        """As artifacts.sh found it when this process first asked. Empty if it wasn't there."""
        return self.connection.storage.conditions(inputs.folder, inputs.stack).get(inputs.path, "")

    def run(self, inputs: In, script: str) -> Result:
        return self.connection.transport.run(inventory.in_folder(inputs.folder, script))

    def claim(self, inputs: In) -> None:
        claim = shell.join(["claim", inputs.artifact, inputs.stack, inputs.path])
        if (result := self.connection.storage.call(f"cd {shell.quote(inputs.folder)} && {claim}")).status:
            raise self.cannot_write(inputs, result)

    def cannot_write(self, inputs: In, result: Result) -> GpuyardError:
        # This is all that tar and dash say of it.
        is_full = "Wrote only" in result.errors or "I/O error" in result.errors
        said = "No space left on the disk, or in your quota." if is_full else result.tail(2)
        cause = f"{inputs.folder}/{inputs.path} on {inputs.host} can't be written: {said}"
        return GpuyardError(
            cause, "Check your quota and your rights there. `gpuyard clean --cache` may free some room."
        )


class Tidy(Lifecycle[TidyInputs, State]):
    """Comes after a cluster's scripts. What was held for a job shows as drift once that job has ended."""

    inputs = TidyInputs

    def create(self, inputs: TidyInputs) -> State:
        inventory.discard(self.connection.transport, inputs.folder, self._free(inputs))
        return State()

    def read(self, inputs: TidyInputs, state: State) -> tuple[TidyInputs, State]:
        return inputs.model_copy(update={"tidy": not self._free(inputs)}), state

    def _free(self, inputs: TidyInputs) -> dict[str, str]:
        # A removed job's script is deleted after this, and its own artifacts with it.
        return self.connection.unused(inputs.folder, inputs.stack, inputs.keep).free
