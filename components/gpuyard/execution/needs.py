"""The artifacts that a workload needs on its cluster."""

from dataclasses import dataclass
from pathlib import Path

from gpuyard import kinds
from gpuyard.execution.tags import make_tag
from gpuyard.interfaces.artifact import Artifact
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.plan import build_inputs
from gpuyard.plan.model import AnyWorkload, ImageFile, Recipe


@dataclass(frozen=True)
class Needs:
    image: Artifact | None
    """There is none for an image that is on the cluster already."""
    venv: Artifact | None
    code: Artifact | None
    secrets: Artifact | None

    @property
    def all(self) -> list[Artifact]:
        return [artifact for artifact in (self.image, self.venv, self.code, self.secrets) if artifact]

    def tag(self, key: str) -> str:
        return make_tag(key, (artifact.id for artifact in self.all))

    def image_location(self, workload: AnyWorkload) -> str:
        if self.image:
            return self.image.location
        assert isinstance(workload.image, ImageFile)
        return workload.image.path


class Artifacts:
    """This reads each folder once, however many workloads use it."""

    def __init__(self) -> None:
        self._image_hashes: dict[str, str] = {}
        self._code_hashes: dict[Path, str] = {}

    def of(self, workload: AnyWorkload) -> Needs:
        return Needs(self.image(workload), *(self._one(kind, workload) for kind in ("venv", "code", "secrets")))

    def image(self, workload: AnyWorkload) -> Artifact | None:
        return self._one(runtime_of(workload.cluster.spec).image_artifact, workload)

    def _one(self, kind: str, workload: AnyWorkload) -> Artifact | None:
        model: type[Artifact] = kinds.load(kinds.ARTIFACTS[kind])
        return model.of(workload, self)

    def image_version(self, recipe: Recipe) -> str:
        if recipe.name not in self._image_hashes:
            self._image_hashes[recipe.name] = build_inputs.inputs_hash(recipe.spec, recipe.root)
        return self._image_hashes[recipe.name]

    def code_version(self, workload: AnyWorkload) -> str:
        from gpuyard.plan.code import read_tree

        folder = build_inputs.local_path(workload.root, str(workload.spec.code))
        if folder not in self._code_hashes:
            self._code_hashes[folder] = read_tree(folder, workload.root).hash
        return self._code_hashes[folder]
