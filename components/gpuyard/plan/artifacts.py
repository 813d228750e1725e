"""What a job needs on shared storage. Each is named by a hash of its inputs and its stack, and never changes."""

import re
from dataclasses import dataclass
from pathlib import Path

from gpuyard.plan import build_inputs
from gpuyard.plan.build_inputs import short_hash
from gpuyard.plan.model import BuiltImage, Identity, ImageFile, Job, PulledImage


@dataclass(frozen=True)
class Artifact:
    name: str
    """Stays the same from one version to the next."""
    id: str
    path: str
    """Below the cluster's `dir`."""


@dataclass(frozen=True)
class Needs:
    sif: Artifact | None = None
    """None for an image that is on the cluster already."""
    venv: Artifact | None = None
    code: Artifact | None = None
    secrets: Artifact | None = None

    @property
    def all(self) -> list[Artifact]:
        return [artifact for artifact in (self.sif, self.venv, self.code, self.secrets) if artifact]


def secrets_id(stack: str, path: str) -> str:
    return short_hash(stack, path)


def run_key(identity: Identity, name: str, folder: str = "") -> str:
    """Tells this job's runs from the user's others of the same name. One scheduler may serve several folders."""
    return short_hash(str(identity), "job", name, folder)


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip("-.")[:40]


class Artifacts:
    """Reads each folder once, however many jobs use it."""

    def __init__(self) -> None:
        self._image_hashes: dict[str, str] = {}
        self._code_hashes: dict[Path, str] = {}

    def of(self, job: Job) -> Needs:
        sif = self._sif(job)
        secrets = f"secrets/{job.name}.env"
        return Needs(
            sif=sif,
            venv=self._venv(job, sif),
            code=self._code(job),
            secrets=Artifact(secrets, secrets_id(str(job.identity), secrets), secrets) if job.spec.secrets else None,
        )

    def _sif(self, job: Job) -> Artifact | None:
        image = job.image
        if isinstance(image, ImageFile):
            return None
        if isinstance(image, PulledImage):
            name, content = str(image.reference), job.cluster.spec.platform
            slug = _slug(f"{image.reference.path.rpartition('/')[2]}-{image.reference.tag or ''}")
        else:
            recipe = image.recipe if isinstance(image, BuiltImage) else image
            name = slug = recipe.name
            if name not in self._image_hashes:
                self._image_hashes[name] = build_inputs.inputs_hash(recipe.spec, recipe.root)
            content = f"{recipe.platform} {self._image_hashes[name]}"
        made = short_hash(str(job.identity), "sif", name, content)
        return Artifact(name, made, f"images/{slug}-{made}.sif")

    def _venv(self, job: Job, sif: Artifact | None) -> Artifact | None:
        if job.spec.venv is None:
            return None
        requirements = build_inputs.requirements_of(job.spec.venv.requirements, job.root)
        image = job.image.path if isinstance(job.image, ImageFile) else sif and sif.id
        made = short_hash(str(job.identity), "venv", image, job.spec.venv.pip, requirements.named, requirements.texts)
        return Artifact(made, made, f"venvs/{made}")

    def _code(self, job: Job) -> Artifact | None:
        if job.spec.code is None:
            return None
        from gpuyard.plan.code import read_tree

        folder = build_inputs.local_path(job.root, job.spec.code)
        if folder not in self._code_hashes:
            self._code_hashes[folder] = read_tree(folder, job.root).hash
        name = str(Path(job.spec.code))
        made = short_hash(str(job.identity), "code", name, self._code_hashes[folder])
        return Artifact(name, made, f"code/{_slug(Path(name).name) or 'project'}-{made}")
