"""An image in a host's Podman store: pulled, built there, or built once elsewhere and streamed over SSH."""

from collections.abc import Iterator
from pathlib import Path

from gpuyard.backends.podman.script import image_name
from gpuyard.findings import GpuyardError
from gpuyard.provider.artifact import Artifact
from gpuyard.provider.podman import Podman
from gpuyard.provider.schema import HostImageInputs, State
from gpuyard.provider.workshop import workshop
from gpuyard.remote import archive
from gpuyard.remote.transport import Transport
from gpuyard.spec.images import Image


class HostImage(Artifact[HostImageInputs, State]):
    inputs, state = HostImageInputs, State

    def is_intact(self, inputs: HostImageInputs, state: State) -> bool:
        return _has(self.cluster.transport, image_name(inputs.path))

    def create(self, inputs: HostImageInputs) -> State:
        self.claim(inputs)
        name, host, registries = image_name(inputs.path), self.cluster.transport, self.cluster.settings.registries
        if _has(host, name):
            return State()
        if inputs.recipe is None:
            with workshop(host, self.call.progress) as shop:
                own = {key: access for key, access in registries.items() if key == inputs.registry}
                Podman(shop, own).fetch(str(inputs.reference), name)
            return State()
        recipe = Image.model_validate(inputs.recipe)
        builder = self.cluster.builder(recipe.build_on) if recipe.build_on else host
        if not _has(builder, name):
            with workshop(builder, self.call.progress) as shop:
                Podman(shop, registries).build(recipe, Path.cwd(), inputs.platform, name, {})
        if (
            not _has(host, name)
            and (result := host.run("podman load", login=True, feed=self._saved(builder, name))).status
        ):
            raise GpuyardError(f"The image can't be loaded on {inputs.host}: {result.tail(3)}", "Check its free space.")
        return State()

    def _saved(self, builder: Transport, name: str) -> Iterator[bytes]:
        sent = 0
        for chunk in archive.output_of(builder, f"podman save {name}", name):
            sent += len(chunk)
            self.call.progress(f"streaming: {sent >> 20} MiB")
            yield chunk


def _has(transport: Transport, name: str) -> bool:
    result = transport.run(f"podman image exists {name}", login=transport.address != "local")
    if result.status > 1:
        cause = f"Podman on {transport.address} does not answer: {result.tail(2)}"
        raise GpuyardError(cause, "Install it there, or choose another `build_on`.")
    return result.status == 0
