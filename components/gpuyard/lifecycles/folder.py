"""The stack's folder on shared storage. Its full path is what every script needs to know."""

import posixpath

from gpuyard import shell
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.lifecycles.artifact import tidy_up
from gpuyard.provider.schema import FolderInputs, FolderState
from gpuyard.storage import folder
from gpuyard.storage.claim import CLAIMS, Claim


class Folder(Lifecycle[FolderInputs, FolderState]):
    inputs = FolderInputs

    def create(self, inputs: FolderInputs) -> FolderState:
        return self._make_and_claim(inputs, None)

    def update(self, inputs: FolderInputs, old: FolderInputs, state: FolderState) -> FolderState:
        made = self._make_and_claim(inputs, state)
        if (made.path, inputs.stack) != (state.path, old.stack):
            self._claim(old, state.path).give_way_to(self._claim(inputs, made.path))
        if made.path != state.path:
            self.call.warn(
                f"Logs, results and volumes stay in {state.path}, and so does all that a live run needs. "
                "gpuyard no longer looks there, so copy and remove them yourself."
            )
        return made

    def preview(self, inputs: FolderInputs, state: FolderState | None) -> FolderState:
        path = folder.find(self.connection.transport, inputs.dir, inputs.roomier_dir, inputs.stack).path
        self._claim(inputs, path).confirm(_claimed_as(state, path))
        return FolderState(path=path, claimed_as=inputs.fingerprint)

    def read(self, inputs: FolderInputs, state: FolderState) -> tuple[FolderInputs, FolderState]:
        found = folder.find(self.connection.transport, inputs.dir, inputs.roomier_dir, inputs.stack)
        present = self._claim(inputs, found.path).confirm(_claimed_as(state, found.path)) and found.has_logs
        return inputs.model_copy(update={"present": present}), FolderState(path=found.path, claimed_as=state.claimed_as)

    def delete(self, inputs: FolderInputs, state: FolderState) -> None:
        """Removes only empty folders, and never that of the logs, which a queued job needs."""
        tidy_up(self.call, state.path, inputs.stack)
        inner = [
            f".gpuyard/{name}" for name in ("owners/jobs", "owners/secrets", "owners", "made", "builds", "live", "")
        ]
        ours = (CLAIMS, *inner, "jobs", "secrets", "images", "venvs", "envs", "code", "podman")
        empty = shell.join(posixpath.join(state.path, name) for name in ours)
        self.connection.transport.run_short(f"{self._claim(inputs, state.path).release()}\nrmdir {empty}")

    def _claim(self, inputs: FolderInputs, path: str) -> Claim:
        return Claim(self.connection.transport, path, inputs.stack, inputs.fingerprint)

    def _make_and_claim(self, inputs: FolderInputs, state: FolderState | None) -> FolderState:
        path = folder.make(self.connection.transport, inputs.dir, inputs.roomier_dir, inputs.stack)
        self._claim(inputs, path).take(_claimed_as(state, path))
        return FolderState(path=path, claimed_as=inputs.fingerprint)


def _claimed_as(state: FolderState | None, path: str) -> str | None:
    return state.claimed_as if state and state.path == path else None
