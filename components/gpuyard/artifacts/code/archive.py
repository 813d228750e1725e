"""What a snapshot of code and a server's live folder share: their files are uploaded as one archive."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gpuyard.lifecycles.artifact import ArtifactLifecycle, In
from gpuyard.plan.code import Tree
from gpuyard.provider.schema import State
from gpuyard.storage import inventory
from gpuyard.storage.build_folder import archive_of
from gpuyard.storage.unpacking import run_on_archive


class CodeLifecycle(ArtifactLifecycle[In, State]):
    @abstractmethod
    def send(self, inputs: In, root: Path) -> int:
        """Brings the folder on the cluster up to date, and returns how many files were uploaded."""

    def create(self, inputs: In) -> State:
        self.send(inputs, Path.cwd())
        return State()

    def transfer(
        self, inputs: In, tree: Tree, changed: Sequence[str], script: str, lists: Mapping[str, Iterable[str]]
    ) -> int:
        """`script` unpacks the files and `lists`, and prints its backups. Returns the count of files, without links."""
        manifest = tree.manifest
        links = (f"./{name}" for name in tree.files if name not in manifest)
        files: dict[str, Path | str] = {
            f".gpuyard-{name}": "".join(f"{line}\n" for line in lines)
            for name, lines in {"manifest": manifest.values(), "links": links, **lists}.items()
        }
        files |= {name: tree.folder / name for name in changed}
        script = inventory.in_folder(inputs.folder, script)
        result = run_on_archive(
            self.connection.transport, script, files, lambda: archive_of(inputs), self.call.progress
        )
        self.confirm_written(inputs, result)
        for backup in result.text.splitlines():
            self.call.warn(f"A file of the code was changed on {inputs.host}. That version is kept as {backup}")
        return sum(name in manifest for name in changed)
