"""What a snapshot of code and a server's live folder share: their files are uploaded as one archive."""

from abc import abstractmethod
from pathlib import Path

from gpuyard.lifecycles.artifact import ArtifactLifecycle, In
from gpuyard.provider.schema import State
from gpuyard.remote.process import Result


class CodeLifecycle(ArtifactLifecycle[In, State]):
    @abstractmethod
    def send(self, inputs: In, root: Path) -> int:
        """Brings the folder on the cluster up to date, and returns how many files were uploaded."""

    def create(self, inputs: In) -> State:
        self.send(inputs, Path.cwd())
        return State()

    def confirm_sent(self, inputs: In, result: Result) -> None:
        self.confirm_written(inputs, result)
        for backup in result.text.splitlines():
            self.call.warn(f"A file of the code was changed on {inputs.host}. That version is kept as {backup}")
