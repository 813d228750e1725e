"""The name of an image in a host's Podman store."""

from gpuyard.artifacts.image import ImageArtifact
from gpuyard.plan.model import AnyWorkload


class HostImage(ImageArtifact):
    token, form, path_pattern = "gpuyard:podman:Image", "podman", "podman/{}:{}"

    @property
    def location(self) -> str:
        return image_name(self.path)

    def presence_test(self, workload: AnyWorkload) -> str:
        return f"podman image exists {self.location}"


def image_name(artifact_path: str) -> str:
    return f"localhost/gpuyard/{artifact_path.removeprefix('podman/')}"
