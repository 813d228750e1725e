"""A text file on shared storage, which only the stack that made it ever replaces or removes."""

import secrets

from gpuyard import shell
from gpuyard.execution.script import as_found, own_part_at
from gpuyard.execution.tags import secrets_id
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.lifecycles import stranded_runs
from gpuyard.lifecycles.artifact import tidy_up
from gpuyard.provider.schema import FileInputs, FileState
from gpuyard.storage.files import Owner


class File(Lifecycle[FileInputs, FileState]):
    inputs = FileInputs

    def create(self, inputs: FileInputs) -> FileState:
        return self._write(inputs, FileState(instance=secrets.token_hex(8)))

    def update(self, inputs: FileInputs, old: FileInputs, state: FileState) -> FileState:
        return self._write(inputs, state)

    def preview(self, inputs: FileInputs, state: FileState | None) -> FileState | None:
        listing = self.connection.storage.listing(inputs.folder)
        owner = listing.owners.get(inputs.path)
        if (owner or listing.taken.get(inputs.path, inputs.stack) != inputs.stack) and not _is_ours(
            owner, inputs, state
        ):
            raise _refusal(inputs, owner.stack if owner else "")
        return state

    def read(self, inputs: FileInputs, state: FileState) -> tuple[FileInputs, FileState] | None:
        listing = self.connection.storage.listing(inputs.folder)
        owner = listing.owners.get(inputs.path)
        if owner is None or not _is_ours(owner, inputs, state):
            return None
        if content := listing.contents.get(inputs.path):
            text, own_part = as_found(content.text, inputs.own_part)
            actual = {"content": text, "own_part": own_part, "private": inputs.private and content.private}
        else:
            # It stays in the state for as long as its record is there, so that a destroy removes that.
            actual = {"content": ""}
        return inputs.model_copy(update=actual), FileState(instance=owner.instance)

    def delete(self, inputs: FileInputs, state: FileState) -> None:
        place = (inputs.folder, inputs.path, state.instance)
        if inputs.private:
            # A queued run still needs its secrets, so they are removed as an artifact is: once nothing uses them.
            artifact = secrets_id(inputs.stack, inputs.path)
            self._change(inputs, "removed", "retire", *place, inputs.stack, artifact)
            tidy_up(self.call, inputs.folder, inputs.stack, only=artifact)
        else:
            lines = self._change(inputs, "removed", "remove", *place)
            if _tagged(lines, "removed") and (stranded := stranded_runs.warning(self.connection, inputs)):
                self.call.warn(stranded)

    def _write(self, inputs: FileInputs, state: FileState) -> FileState:
        place = (inputs.folder, inputs.path, "private" if inputs.private else "")
        text = inputs.content + own_part_at(inputs.own_part)
        self._change(inputs, "written", "put", *place, inputs.stack, self.call.name, state.instance, text)
        return state

    def _change(self, inputs: FileInputs, verb: str, *command: str) -> list[str]:
        """Runs a function of files.sh, and returns the lines that it printed. `verb` is for the error message."""
        result = self.connection.storage.call(f"exec 2>&1\n{shell.join(command)}")
        lines = list(filter(None, result.text.split("\n")))
        for stack in _tagged(lines, "foreign"):
            raise _refusal(inputs, stack)
        for backup in _tagged(lines, "backup"):
            self.call.warn(f"{inputs.path} was edited on the cluster. That version is kept as {backup}")
        if result.status:
            reason = "; ".join(line for line in lines if not line.startswith("gpuyard-")) or "no reason was given"
            cause = f"{inputs.folder}/{inputs.path} on {inputs.host} can't be {verb}: {reason}"
            raise GpuyardError(cause, "Check your quota and your rights there. The file is as it was.")
        return lines


def _tagged(lines: list[str], tag: str) -> list[str]:
    prefix = f"gpuyard-{tag}"
    return [line.removeprefix(prefix).strip() for line in lines if line.startswith(prefix)]


def _is_ours(owner: Owner | None, inputs: FileInputs, state: FileState | None) -> bool:
    return owner is not None and (
        owner.stack == inputs.stack or (state is not None and owner.instance == state.instance)
    )


def _refusal(inputs: FileInputs, stack: str) -> GpuyardError:
    whose = f"belongs to the stack {stack}" if stack else "exists, and this stack didn't make it"
    cause = f"{inputs.folder}/{inputs.path} on {inputs.host} {whose}. It was left alone."
    return GpuyardError(cause, "Rename the job, give the cluster another `dir`, or move that file away.")
