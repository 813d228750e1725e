"""What a workload needs on a cluster. Each is named by a hash of its inputs and its stack, and never changes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from gpuyard.plan import build_inputs
from gpuyard.plan.model import AnyWorkload, BuiltImage, Identity, ImageFile, Job, PulledImage
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.workloads import Server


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
    image: Artifact | None = None
    """In a host's Podman store, or podman-hpc's."""

    @property
    def all(self) -> list[Artifact]:
        return [artifact for artifact in (self.sif, self.image, self.venv, self.code, self.secrets) if artifact]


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

    def of(self, workload: AnyWorkload) -> Needs:
        cluster, path = workload.cluster.spec, f"secrets/{workload.name}.env"
        if cluster.kind == "kubernetes":
            return Needs(code=self._code(workload))
        has_token = cluster.kind == "podman" and workload.request.kind == "notebook"
        secrets = Artifact(path, secrets_id(str(workload.identity), path), path)
        sif = image = None
        if not cluster.is_batch:
            image = self._image(workload, "podman", "podman/{}:{}")
        elif cluster.has_podman_hpc:
            image = self._image(workload, "podman-hpc", "images/{}-{}.podman-hpc")
        else:
            sif = self._image(workload, "sif", "images/{}-{}.sif")
        return Needs(
            sif=sif,
            image=image,
            venv=self._venv(cast(Job, workload), sif) if cluster.is_batch else None,
            code=self._code(workload),
            secrets=secrets if workload.spec.secrets or has_token else None,
        )

    def _image(self, workload: AnyWorkload, form: str, path: str) -> Artifact | None:
        image = workload.image
        if isinstance(image, ImageFile):
            return None
        if isinstance(image, PulledImage):
            name, content = str(image.reference), workload.cluster.spec.platform
            slug = _slug(f"{image.reference.path.rpartition('/')[2]}-{image.reference.tag or ''}")
        else:
            recipe = image.recipe if isinstance(image, BuiltImage) else image
            name = slug = recipe.name
            if name not in self._image_hashes:
                self._image_hashes[name] = build_inputs.inputs_hash(recipe.spec, recipe.root)
            content = f"{recipe.platform} {self._image_hashes[name]}"
        if form != "sif":
            # All folders share the user's one store, and each removes the images that it no longer needs.
            cluster = workload.cluster.spec
            content += f" {sorted({cluster.dir, *(host.dir for host in cluster.hosts if host.dir)})}"
        made = short_hash(str(workload.identity), form, name, content)
        return Artifact(name, made, path.format(slug if form == "sif" else re.sub(r"[\W_]+", "-", slug).lower(), made))

    def _venv(self, job: Job, sif: Artifact | None) -> Artifact | None:
        if job.spec.venv is None:
            return None
        requirements = build_inputs.requirements_of(job.spec.venv.requirements, job.root)
        image = job.image.path if isinstance(job.image, ImageFile) else sif and sif.id
        made = short_hash(str(job.identity), "venv", image, job.spec.venv.pip, requirements.named, requirements.texts)
        return Artifact(made, made, f"venvs/{made}")

    def code_version(self, workload: AnyWorkload) -> str:
        from gpuyard.plan.code import read_tree

        folder = build_inputs.local_path(workload.root, str(workload.spec.code))
        if folder not in self._code_hashes:
            self._code_hashes[folder] = read_tree(folder, workload.root).hash
        return self._code_hashes[folder]

    def _code(self, workload: AnyWorkload) -> Artifact | None:
        """A job's is a snapshot. A server's is one folder, which changes under it."""
        if workload.spec.code is None:
            return None
        if isinstance(workload.spec, Server):
            made = short_hash(str(workload.identity), "live code", workload.name)
            return Artifact(workload.name, made, f"code/{workload.name}.live-{made}")
        name = str(Path(workload.spec.code))
        made = short_hash(str(workload.identity), "code", name, self.code_version(workload))
        return Artifact(name, made, f"code/{_slug(Path(name).name) or 'project'}-{made}")
