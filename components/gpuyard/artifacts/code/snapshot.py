"""A snapshot of a code folder. Files that an earlier snapshot has are copied on the cluster, not sent."""

from pathlib import Path

from gpuyard import shell
from gpuyard.artifacts.code.archive import CodeLifecycle
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import read_tree
from gpuyard.provider.schema import CodeInputs, State


class Snapshot(CodeLifecycle[CodeInputs]):
    inputs = CodeInputs

    def is_intact(self, inputs: CodeInputs, state: State) -> bool:
        return self.condition(inputs) == "whole"

    def send(self, inputs: CodeInputs, root: Path) -> int:
        tree = read_tree(local_path(root, inputs.source), root)
        lines = tree.manifest
        self.claim(inputs)
        base, *found = self.run(inputs, shell.join(["nearest_snapshot", inputs.path])).text.splitlines() or [""]
        present = set(found)
        reused = [name for name, line in lines.items() if line in present]
        changed = sorted(tree.files.keys() - set(reused))
        self.call.progress(f"sending {len(changed)} of {len(tree.files)} files")
        lists = {
            "programs": (f"./{name}" for name, kind in tree.files.items() if kind.startswith("program")),
            "reused": (f"./{name}" for name in reused),
        }
        script = shell.join(["assemble_snapshot", inputs.path, base if reused else ""])
        return self.transfer(inputs, tree, changed, script, lists)
