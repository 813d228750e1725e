"""The stack's folder on shared storage. Its full path is what every script needs to know."""

import posixpath

from gpuyard import shell
from gpuyard.backends import folder
from gpuyard.provider.artifact import tidy_up
from gpuyard.provider.lifecycle import Lifecycle
from gpuyard.provider.schema import FolderInputs, FolderState


class Folder(Lifecycle[FolderInputs, FolderState]):
    inputs, state = FolderInputs, FolderState

    def create(self, inputs: FolderInputs) -> FolderState:
        return FolderState(path=folder.make(self.cluster.transport, inputs.dir))

    def preview(self, inputs: FolderInputs, state: FolderState | None) -> FolderState:
        return FolderState(path=folder.find(self.cluster.transport, inputs.dir).path)

    def read(self, inputs: FolderInputs, state: FolderState) -> tuple[FolderInputs, FolderState]:
        found = folder.find(self.cluster.transport, inputs.dir)
        return inputs.model_copy(update={"present": found.has_logs}), FolderState(path=found.path)

    def delete(self, inputs: FolderInputs, state: FolderState) -> None:
        """Only folders that are empty go, and never that of the logs: a waiting job needs it."""
        tidy_up(self.call, state.path, inputs.stack)
        inner = [
            f".gpuyard/{name}" for name in ("owners/jobs", "owners/secrets", "owners", "made", "builds", "live", "")
        ]
        ours = (*inner, "jobs", "secrets", "images", "venvs", "code", "podman")
        self.cluster.transport.run_short(f"rmdir {shell.join(posixpath.join(state.path, name) for name in ours)}")
