"""The lifecycle that all artifacts share, and the resource that removes the unused ones."""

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
    """Removes unused artifacts during a delete. Scripts are deleted first, so any that remains has a new owner."""
    found = call.connection.unused(folder, stack)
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
        """Returns what inventory.sh said of the artifact when this process first asked, or "" if it was missing."""
        return self.connection.storage.conditions(inputs.folder, inputs.stack).get(inputs.path, "")

    def run(self, inputs: In, script: str) -> Result:
        return self.connection.transport.run(inventory.in_folder(inputs.folder, script))

    def claim(self, inputs: In) -> None:
        claim = shell.join(["claim", inputs.artifact, inputs.stack, inputs.path])
        self.confirm_written(inputs, self.connection.storage.call(f"cd {shell.quote(inputs.folder)} && {claim}"))

    def confirm_written(self, inputs: In, result: Result) -> None:
        if not result.status:
            return
        # This is all that tar and dash say of a full disk.
        is_full = "Wrote only" in result.errors or "I/O error" in result.errors
        said = "No space left on the disk, or in your quota." if is_full else result.tail(2)
        cause = f"{inputs.folder}/{inputs.path} on {inputs.host} can't be written: {said}"
        raise GpuyardError(cause, "Check your quota and your rights there. `gpuyard clean --cache` may free some room.")


class Tidy(Lifecycle[TidyInputs, State]):
    """Removes unused artifacts after the scripts are written. One that a job held shows as drift once it ends."""

    inputs = TidyInputs

    def create(self, inputs: TidyInputs) -> State:
        inventory.discard(self.connection.transport, inputs.folder, self._free(inputs))
        return State()

    def read(self, inputs: TidyInputs, state: State) -> tuple[TidyInputs, State]:
        return inputs.model_copy(update={"tidy": not self._free(inputs)}), state

    def _free(self, inputs: TidyInputs) -> dict[str, str]:
        # A removed job's script is deleted after this, and its own artifacts with it.
        return self.connection.unused(inputs.folder, inputs.stack, inputs.keep).free
