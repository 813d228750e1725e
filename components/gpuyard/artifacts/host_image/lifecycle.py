"""An image in a host's Podman store: pulled, built there, or built once elsewhere and uploaded."""

from pathlib import Path

from gpuyard.artifacts.host_image.artifact import image_name
from gpuyard.artifacts.image_builder import PODMAN, Engine, Podman
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.lifecycle import Call
from gpuyard.lifecycles.artifact import ArtifactLifecycle
from gpuyard.provider.schema import HostImageInputs, State
from gpuyard.remote.process import Result
from gpuyard.remote.transport import Transport
from gpuyard.spec.images import ImageWithEnvironment
from gpuyard.storage.build_folder import archive_of, build_and_upload, new_build_folder
from gpuyard.storage.unpacking import then_remove


class HostImageLifecycle(ArtifactLifecycle[HostImageInputs, State]):
    inputs = HostImageInputs

    def is_intact(self, inputs: HostImageInputs, state: State) -> bool:
        return image_name(inputs.path) in self.connection.storage.once(("podman images",), self._names)

    def _names(self) -> set[str]:
        listing = PODMAN.command("images", "--format={{.Repository}}:{{.Tag}}")
        return set(_run_podman(self.connection.transport, listing, allowed=(0,)).text.split())

    def create(self, inputs: HostImageInputs) -> State:
        self.claim(inputs)
        put_in_store(self.call, inputs, image_name(inputs.path), PODMAN)
        return State()


def put_in_store(call: Call, inputs: HostImageInputs, name: str, engine: Engine) -> None:
    """Puts the image into the engine's store on the provider's host. Any other build host uses plain Podman."""
    host, registries = call.connection.transport, call.connection.settings.registries
    if _has(host, name, engine):
        return
    if inputs.recipe is None:
        with new_build_folder(host, call) as build:
            own = {key: access for key, access in registries.items() if key == inputs.registry}
            Podman(build, own, engine=engine).fetch(str(inputs.reference), name)
        return
    recipe = ImageWithEnvironment.model_validate(inputs.recipe)
    builder = call.connection.builder(recipe.build_on) if recipe.build_on else host
    builders_engine = engine if builder is host else PODMAN
    if not _has(builder, name, builders_engine):
        with new_build_folder(builder, call) as build:
            Podman(build, registries, engine=builders_engine).build(recipe, Path.cwd(), inputs.platform, name, {})
    if not _has(host, name, engine):
        _copy_from_builder(call, inputs, builder, name, engine)


def _copy_from_builder(call: Call, inputs: HostImageInputs, builder: Transport, name: str, engine: Engine) -> None:
    archive = archive_of(inputs)
    build_and_upload(call, builder, lambda build, file: Podman(build, {}).save(name, file), archive)
    call.progress("loading")
    load = engine.script("load", *engine.unpack_options, f"--input={archive}")
    if (result := call.connection.transport.run(then_remove(archive, load), login=True)).status:
        raise GpuyardError(f"The image can't be loaded on {inputs.host}: {result.tail(3)}", "Check its free space.")


def _has(transport: Transport, name: str, engine: Engine) -> bool:
    return _run_podman(transport, engine.script("image", "exists", name), allowed=(0, 1)).status == 0


def _run_podman(transport: Transport, script: str, allowed: tuple[int, ...]) -> Result:
    result = transport.run(script, login=transport.address != "local")
    if result.status not in allowed:
        cause = f"Podman on {transport.address} does not answer: {result.tail(2)}"
        raise GpuyardError(cause, "Install it there, or choose another `build_on`.")
    return result
