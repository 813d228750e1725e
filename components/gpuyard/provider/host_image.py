"""An image in a host's Podman store: pulled, built there, or built once elsewhere and streamed over SSH."""

from collections.abc import Iterator
from pathlib import Path

from gpuyard.backends.podman.script import image_name
from gpuyard.findings import GpuyardError
from gpuyard.provider.artifact import Artifact
from gpuyard.provider.lifecycle import Call
from gpuyard.provider.podman import PODMAN, Engine, Podman
from gpuyard.provider.schema import HostImageInputs, State
from gpuyard.provider.workshop import workshop
from gpuyard.remote import archive
from gpuyard.remote.transport import Transport
from gpuyard.spec.images import Image


class HostImage(Artifact[HostImageInputs, State]):
    inputs, state = HostImageInputs, State

    def is_intact(self, inputs: HostImageInputs, state: State) -> bool:
        return _has(self.cluster.transport, image_name(inputs.path), PODMAN)

    def create(self, inputs: HostImageInputs) -> State:
        self.claim(inputs)
        bring_image(self.call, inputs, image_name(inputs.path), PODMAN)
        return State()


def bring_image(call: Call, inputs: HostImageInputs, name: str, engine: Engine) -> None:
    """Into that engine's store on the provider's host. Any other host that builds it has plain Podman."""
    host, registries = call.cluster.transport, call.cluster.settings.registries
    if _has(host, name, engine):
        return
    if inputs.recipe is None:
        with workshop(host, call.progress) as shop:
            own = {key: access for key, access in registries.items() if key == inputs.registry}
            Podman(shop, own, engine=engine).fetch(str(inputs.reference), name)
        return
    recipe = Image.model_validate(inputs.recipe)
    builder = call.cluster.builder(recipe.build_on) if recipe.build_on else host
    builders_engine = engine if builder is host else PODMAN
    if not _has(builder, name, builders_engine):
        with workshop(builder, call.progress) as shop:
            Podman(shop, registries, engine=builders_engine).build(recipe, Path.cwd(), inputs.platform, name, {})
    load = f"{engine.preamble}\n{engine.command('load', *engine.unpacking)}"
    if not _has(host, name, engine) and (result := host.run(load, login=True, feed=_saved(call, builder, name))).status:
        raise GpuyardError(f"The image can't be loaded on {inputs.host}: {result.tail(3)}", "Check its free space.")


def _saved(call: Call, builder: Transport, name: str) -> Iterator[bytes]:
    sent = 0
    for chunk in archive.output_of(builder, f"podman save {name}", name):
        sent += len(chunk)
        call.progress(f"streaming: {sent >> 20} MiB")
        yield chunk


def _has(transport: Transport, name: str, engine: Engine) -> bool:
    script = f"{engine.preamble}\n{engine.command('image', 'exists', name)}"
    result = transport.run(script, login=transport.address != "local")
    if result.status > 1:
        cause = f"Podman on {transport.address} does not answer: {result.tail(2)}"
        raise GpuyardError(cause, "Install it there, or choose another `build_on`.")
    return result.status == 0
