"""An image in a registry."""

from collections.abc import Sequence

import pulumi

from gpuyard.plan.model import BuiltImage, Identity
from gpuyard.provider.schema import ImageInputs, JobNamespace
from gpuyard.resources.plugin import PluginResource
from gpuyard.resources.registries import Registries


class PushedImage:
    """The image is built and pushed whenever its inputs change."""

    def __init__(
        self,
        image: BuiltImage,
        identity: Identity,
        registries: Registries,
        pulled_in: Sequence[JobNamespace],
        parent: pulumi.Resource,
    ) -> None:
        places = [place.model_dump(exclude_none=True) for place in pulled_in]
        inputs = image.inputs(identity) | {"pulled_in": places}
        options = pulumi.ResourceOptions(parent=parent, provider=registries.provider)
        pushed = PluginResource(image.name, ImageInputs, inputs, options)
        self.digest: pulumi.Output[str] = pushed.output("digest")
        self.reference: pulumi.Output[str] = pushed.output("reference")
        """The reference is the repository with the digest."""
