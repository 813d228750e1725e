"""A server's folder of code, which changes while it runs. A file that was edited there stays until it changes here."""

from pathlib import Path

from gpuyard import shell
from gpuyard.artifacts.code.archive import CodeLifecycle
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import read_tree
from gpuyard.provider.schema import LiveCodeInputs, State
from gpuyard.storage.build_folder import archive_of
from gpuyard.storage.inventory import in_folder
from gpuyard.storage.snapshots import with_lists
from gpuyard.storage.unpacking import run_on_archive


class LiveCode(CodeLifecycle[LiveCodeInputs]):
    inputs = LiveCodeInputs

    def is_intact(self, inputs: LiveCodeInputs, state: State) -> bool:
        return self.condition(inputs) == inputs.version

    def read(self, inputs: LiveCodeInputs, state: State) -> tuple[LiveCodeInputs, State]:
        """`gpuyard sync` may have sent a later version."""
        version, _, missing = self.condition(inputs).partition(" ")
        return inputs.model_copy(update={"version": version, "intact": not missing}), state

    def send(self, inputs: LiveCodeInputs, root: Path) -> int:
        tree = read_tree(local_path(root, inputs.source), root)
        there = set(self.run(inputs, shell.join(["live_listing", inputs.path])).text.splitlines()[1:])
        self.claim(inputs)
        lines = tree.manifest
        changed = [name for name in tree.files if lines.get(name) not in there]
        lists = {
            "removed": sorted(line[66:] for line in there - {"missing"} if line[68:] not in tree.files),
            "version": [tree.hash],
            "manifest": list(lines.values()),
        }
        script = in_folder(inputs.folder, shell.join(["update_live", inputs.path]))
        files, host = with_lists(tree, changed, lists), self.connection.transport
        self.confirm_sent(inputs, run_on_archive(host, script, files, lambda: archive_of(inputs), self.call.progress))
        return sum(name in lines for name in changed)
