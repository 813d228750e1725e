"""What the forms of an image on a cluster have in common."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, ClassVar, Self

from gpuyard.interfaces.artifact import Artifact, slug
from gpuyard.plan.model import BuiltImage, ImageFile, PulledImage, Recipe
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.cluster import SshCluster

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.interfaces.artifact import Destination
    from gpuyard.plan.model import AnyWorkload


class ImageArtifact(Artifact):
    token: ClassVar[str]
    form: ClassVar[str]
    """The form is hashed into the artifact's id, so it must never change."""
    path_pattern: ClassVar[str]
    is_in_a_store: ClassVar[bool] = True

    @classmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> Self | None:
        image, cluster = workload.image, workload.on(SshCluster)
        if image is None or isinstance(image, ImageFile):
            return None
        if isinstance(image, PulledImage):
            name, content = str(image.reference), cluster.platform
            short_name = slug(f"{image.reference.path.rpartition('/')[2]}-{image.reference.tag or ''}")
        else:
            recipe = image.recipe if isinstance(image, BuiltImage) else image
            name = short_name = recipe.name
            content = f"{recipe.platform} {artifacts.image_version(recipe)}"
        if cls.is_in_a_store:
            # All folders share the user's one store, and each removes the images that it no longer needs.
            content += f" {cluster.folders}"
            short_name = re.sub(r"[\W_]+", "-", short_name).lower()
        made = short_hash(str(workload.identity), cls.form, name, content)
        return cls(name, made, cls.path_pattern.format(short_name, made))

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        image = workload.image
        if isinstance(image, Recipe):
            return self.token, {"platform": image.platform, "recipe": image.stored()}
        assert isinstance(image, BuiltImage | PulledImage)
        pushed = folder.pushed(image) if isinstance(image, BuiltImage) else str(image.reference)
        source = {"reference": pushed, "registry": image.registry and image.registry.name}
        return self.token, {"platform": workload.cluster.spec.platform, **source}
