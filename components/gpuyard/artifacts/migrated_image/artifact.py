"""The name of an image in podman-hpc's shared store."""

from pathlib import PurePosixPath

from gpuyard.artifacts.image import ImageArtifact
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.plan.model import AnyWorkload

RUNSCRIPT = "/.gpuyard-runscript"
"""This file in each image starts its entry point, which a compute node has no way to look up."""
LIST_IMAGES = "\"$GPUYARD_RUNTIME\" images --format '{{.ReadOnly}} {{.Repository}}:{{.Tag}}'"
"""Only `images` and `run` see the shared store, and to them it is the one that is read-only."""


class MigratedImage(ImageArtifact):
    token, form, path_pattern = "gpuyard:podman:MigratedImage", "podman-hpc", "images/{}-{}.podman-hpc"

    @property
    def location(self) -> str:
        return image_name(self.path)

    def presence_test(self, workload: AnyWorkload) -> str:
        """The shared store is usually on scratch, which sites purge."""
        preamble = "\n".join(workload.on(BatchCluster).runtime_preamble())
        return f"{super().presence_test(workload)} && {{\n{preamble}\n}} >/dev/null && {is_migrated(self.location)}"


def image_name(artifact_path: str) -> str:
    slug, _, version = PurePosixPath(artifact_path).stem.rpartition("-")
    return f"localhost/gpuyard/{slug}:{version}"


def is_migrated(name: str) -> str:
    """Returns shell that succeeds if the shared store has the image."""
    listing = f"images=$({LIST_IMAGES}) || exit 125"
    return f"""{{ {listing}; printf '%s\\n' "$images" | grep -qxF 'true {name}'; }}"""
