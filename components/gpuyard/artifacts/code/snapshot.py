"""A snapshot of a code folder. Files that an earlier snapshot has are copied on the cluster, not sent."""

from pathlib import Path

from gpuyard.artifacts.code.archive import CodeLifecycle
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import read_tree
from gpuyard.provider.schema import CodeInputs, State
from gpuyard.storage.build_folder import archive_of
from gpuyard.storage.snapshots import Snapshots


class Snapshot(CodeLifecycle[CodeInputs]):
    inputs = CodeInputs

    def is_intact(self, inputs: CodeInputs, state: State) -> bool:
        return self.condition(inputs) == "whole"

    def send(self, inputs: CodeInputs, root: Path) -> int:
        tree = read_tree(local_path(root, inputs.source), root)
        self.claim(inputs)
        snapshots = Snapshots(self.connection.storage, inputs.folder, inputs.jobs_are_root)
        sent, result = snapshots.send(tree, inputs.path, archive_of(inputs), self.call.progress)
        self.confirm_sent(inputs, result)
        return sent
