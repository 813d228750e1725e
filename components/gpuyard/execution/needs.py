"""The artifacts that a workload needs on its cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gpuyard import kinds
from gpuyard.execution.tags import make_tag
from gpuyard.interfaces.artifact import Artifact
from gpuyard.interfaces.runtime import runtime_for
from gpuyard.plan import build_inputs
from gpuyard.plan.code import Tree, read_tree
from gpuyard.plan.data import Data, files_at, version_of
from gpuyard.plan.model import AnyWorkload, ImageFile, Recipe
from gpuyard.spec.cluster import SshCluster


@dataclass(frozen=True)
class Needs:
    image: Artifact | None
    """There is none for an image that is on the cluster already."""
    venv: Artifact | None
    code: Artifact | None
    secrets: Artifact | None
    environment: Artifact | None = None
    """This is what `venv`, `conda` and `modules` come to, unless the image's own pip makes them a `venv`."""
    data: tuple[Artifact, ...] = ()
    """These are in the order of the workload's `data`."""

    @property
    def all(self) -> list[Artifact]:
        return [each for each in (self.image, self.venv, self.environment, self.code, self.secrets, *self.data) if each]

    def only_for(self, probe: AnyWorkload) -> "Needs":
        """Leaves out the data that this stand-in for the workload doesn't have."""
        return replace(
            self, data=tuple(link for link in self.data for each in probe.data if link.name == f"data/{each.name}")
        )

    def tag(self, key: str) -> str:
        return make_tag(key, (artifact.id for artifact in self.all))

    def image_location(self, workload: AnyWorkload) -> str:
        if self.image:
            return self.image.location
        return workload.image.path if isinstance(workload.image, ImageFile) else ""


class Artifacts:
    """This reads each folder once, however many workloads use it."""

    def __init__(self, is_format_1: bool = False) -> None:
        self._is_format_1 = is_format_1
        self._image_hashes: dict[str, str] = {}
        self._data_versions: dict[str, str] = {}
        self._trees: dict[Path, Tree] = {}

    @cached_property
    def of_format_1(self) -> "Artifacts":
        """These have the names that the first release gave them, which saw other files as code."""
        former = Artifacts(is_format_1=True)
        former._image_hashes, former._data_versions = self._image_hashes, self._data_versions
        return former

    def of(self, workload: AnyWorkload) -> Needs:
        venv, code, secrets, environment = (self._one(k, workload) for k in ("venv", "code", "secrets", "environment"))
        return Needs(self.image(workload), venv, code, secrets, environment, self.data(workload))

    def data(self, workload: AnyWorkload) -> tuple[Artifact, ...]:
        return tuple(kinds.load(kinds.ARTIFACTS["data"]).named(each, workload, self) for each in workload.data)

    def data_version(self, data: Data) -> str:
        """A folder's is a hash of its files. What the stack file leaves open, such as a branch, is settled by `up`."""
        if not data.spec.path:
            return data.spec.checksum or ""
        if data.name not in self._data_versions:
            is_there = data.local_path.exists()
            self._data_versions[data.name] = (
                version_of(files_at(data.local_path, data.origin.at("path"))[1]) if is_there else "absent"
            )
        return self._data_versions[data.name]

    def image(self, workload: AnyWorkload) -> Artifact | None:
        form = runtime_for(workload).image_artifact
        return self._one(form, workload) if form and workload.image else None

    def _one(self, kind: str, workload: AnyWorkload) -> Artifact | None:
        model: type[Artifact] = kinds.load(kinds.ARTIFACTS[kind])
        return model.of(workload, self)

    def image_version(self, recipe: Recipe) -> str:
        if recipe.name not in self._image_hashes:
            self._image_hashes[recipe.name] = recipe.version()
        return self._image_hashes[recipe.name]

    def code_version(self, workload: AnyWorkload) -> str:
        return self.tree(workload).hash

    def tree(self, workload: AnyWorkload) -> Tree:
        folder = build_inputs.local_path(workload.root, str(workload.spec.code))
        if folder not in self._trees:
            self._trees[folder] = read_tree(folder, workload.root, self._is_format_1)
        return self._trees[folder]


def modules_of(workload: AnyWorkload) -> list[str]:
    """Returns the lines that load the modules of a workload with no image. A script gets none that it doesn't name."""
    own = getattr(workload.spec, "modules", ())
    if workload.spec.image or (getattr(workload.spec, "script", None) and not own):
        return []
    return workload.on(SshCluster).modules_without_image(own, workload.request.queue)
