"""A snapshot of a code folder. Files that an earlier snapshot has are copied on the cluster, not sent."""

from pathlib import Path

from gpuyard import shell
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.code import read_tree
from gpuyard.provider import inventory
from gpuyard.provider.artifact import Artifact
from gpuyard.provider.schema import CodeInputs, State
from gpuyard.remote import archive


class Code(Artifact[CodeInputs, State]):
    inputs, state = CodeInputs, State

    def is_intact(self, inputs: CodeInputs, state: State) -> bool:
        return bool(self.condition(inputs))

    def create(self, inputs: CodeInputs) -> State:
        self.send(inputs, Path.cwd())
        return State()

    def send(self, inputs: CodeInputs, root: Path) -> int:
        """Returns how many files had to travel."""
        tree = read_tree(local_path(root, inputs.source), root)
        lines = tree.manifest
        self.claim(inputs)
        base, *found = self.run(inputs, shell.join(["nearest_snapshot", inputs.path])).text.splitlines() or [""]
        present = set(found)
        reused = [name for name, line in lines.items() if line in present]
        travelling = sorted(tree.files.keys() - set(reused))
        self.call.progress(f"sending {len(travelling)} of {len(tree.files)} files")
        lists = {
            "manifest": lines.values(),
            "links": (f"./{name}" for name in tree.files.keys() - lines.keys()),
            "programs": (f"./{name}" for name, kind in tree.files.items() if kind.startswith("program")),
            "reused": (f"./{name}" for name in reused),
        }
        files: dict[str, Path | str] = {f".gpuyard-{k}": "".join(f"{line}\n" for line in v) for k, v in lists.items()}
        files |= {name: tree.folder / name for name in travelling}
        script = shell.join(["assemble_snapshot", inputs.path, base if reused else ""])
        result = self.cluster.transport.run(inventory.in_folder(inputs.folder, script), feed=archive.pack(files))
        if result.status:
            raise self.cannot_write(inputs, result)
        for backup in result.text.splitlines():
            self.call.warn(f"A file of the code was changed on the cluster. That version is kept as {backup}")
        return sum(name in lines for name in travelling)
