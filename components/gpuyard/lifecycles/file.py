"""A text file on shared storage, which only the stack that made it ever replaces or removes."""

import secrets

from gpuyard.execution.tags import secrets_id
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.lifecycles import stranded_runs
from gpuyard.lifecycles.artifact import tidy_up
from gpuyard.provider.schema import FileInputs, FileState
from gpuyard.storage.files import Answer, Owner


class File(Lifecycle[FileInputs, FileState]):
    inputs = FileInputs

    def create(self, inputs: FileInputs) -> FileState:
        return self._write(inputs, FileState(instance=secrets.token_hex(8)))

    def update(self, inputs: FileInputs, old: FileInputs, state: FileState) -> FileState:
        return self._write(inputs, state)

    def preview(self, inputs: FileInputs, state: FileState | None) -> FileState | None:
        listing = self.connection.storage.listing(inputs.folder)
        owner = listing.owners.get(inputs.path)
        if (owner or inputs.path in listing.taken) and not _is_ours(owner, inputs, state):
            raise _refusal(inputs, owner.stack if owner else "")
        return state

    def read(self, inputs: FileInputs, state: FileState) -> tuple[FileInputs, FileState] | None:
        listing = self.connection.storage.listing(inputs.folder)
        owner = listing.owners.get(inputs.path)
        if owner is None or not _is_ours(owner, inputs, state):
            return None
        if content := listing.contents.get(inputs.path):
            actual = {"content": content.text, "private": inputs.private and content.private}
        else:
            # It stays in the state for as long as its record is there, so that a destroy removes that.
            actual = {"content": ""}
        return inputs.model_copy(update=actual), FileState(instance=owner.instance)

    def delete(self, inputs: FileInputs, state: FileState) -> None:
        place = (inputs.folder, inputs.path, state.instance)
        if inputs.private:
            # A run that is waiting still needs its secrets, so they go as an image goes.
            artifact = secrets_id(inputs.stack, inputs.path)
            self._report(inputs, "removed", self.connection.storage.change("retire", *place, inputs.stack, artifact))
            tidy_up(self.call, inputs.folder, inputs.stack, only=artifact)
        else:
            self._report(inputs, "removed", answer := self.connection.storage.change("remove", *place))
            if answer.tagged("removed") and (stranded := stranded_runs.warning(self.connection, inputs)):
                self.call.warn(stranded)

    def _write(self, inputs: FileInputs, state: FileState) -> FileState:
        place = (inputs.folder, inputs.path, "private" if inputs.private else "")
        answer = self.connection.storage.change(
            "put", *place, inputs.stack, self.call.name, state.instance, inputs.content
        )
        self._report(inputs, "written", answer)
        return state

    def _report(self, inputs: FileInputs, verb: str, answer: Answer) -> None:
        for stack in answer.tagged("foreign"):
            raise _refusal(inputs, stack)
        for backup in answer.tagged("backup"):
            self.call.warn(f"{inputs.path} was edited on the cluster. That version is kept as {backup}")
        if not answer.succeeded:
            cause = f"{inputs.folder}/{inputs.path} on {inputs.host} can't be {verb}: {answer.complaint}"
            raise GpuyardError(cause, "Check your quota and your rights there. The file is as it was.")


def _is_ours(owner: Owner | None, inputs: FileInputs, state: FileState | None) -> bool:
    return owner is not None and (
        owner.stack == inputs.stack or (state is not None and owner.instance == state.instance)
    )


def _refusal(inputs: FileInputs, stack: str) -> GpuyardError:
    whose = f"belongs to the stack {stack}" if stack else "exists, and this stack didn't make it"
    cause = f"{inputs.folder}/{inputs.path} on {inputs.host} {whose}. It was left alone."
    return GpuyardError(cause, "Rename the job, give the cluster another `dir`, or move that file away.")
