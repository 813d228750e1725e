"""Images in a registry: those that the stack builds, and the digests of those that it only runs."""

from pathlib import Path

from gpuyard.artifacts.docker_builder import builder_in
from gpuyard.findings import GpuyardError, ImageNotFoundError
from gpuyard.interfaces.lifecycle import Lifecycle
from gpuyard.kinds import importing
from gpuyard.provider.schema import DigestInputs, DigestState, ImageInputs, ImageState, JobNamespace, PushedImage
from gpuyard.remote.registry import AccessDeniedError, RegistryClient
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.images import ImageWithEnvironment, Reference
from gpuyard.storage.build_folder import new_build_folder
from gpuyard.storage.connection import Connection


def _client(connection: Connection, registry: str | None, image: Reference) -> RegistryClient:
    access = connection.settings.access(registry, image.host)
    return RegistryClient(image.host, access.login(image.repository), access.insecure)


def _reference(repository: str, tag: str | None = None, digest: str | None = None) -> Reference:
    host, _, path = repository.partition("/")
    return Reference(host, path, tag, digest)


def _held_by_runs(places: list[JobNamespace]) -> set[str]:
    with importing:
        from gpuyard.backends.kubernetes.kubectl import Kubectl
        from gpuyard.backends.kubernetes.leftovers import Leftovers

    stores = (Leftovers(Kubectl(place.context, place.namespace), place.stack_label) for place in places)
    return {image for store in stores for image in store.held_images()}


class RegistryImage(Lifecycle[ImageInputs, ImageState]):
    """The tag is a hash of the inputs and of the owner, so an image that has it is this resource's."""

    inputs = ImageInputs

    def create(self, inputs: ImageInputs) -> ImageState:
        return self._push_if_missing(inputs, [])

    def update(self, inputs: ImageInputs, old: ImageInputs, state: ImageState) -> ImageState:
        others = [b for b in self._builds(old, state) if (b.repository, b.tag) != (inputs.repository, inputs.tag)]
        # Someone else's image under our tag must not be adopted.
        return self._push_if_missing(inputs, others, adopt=old.pushed)

    def read(self, inputs: ImageInputs, state: ImageState) -> tuple[ImageInputs, ImageState]:
        # An image whose tag is gone stays in the state, since the state also lists the earlier builds.
        try:
            pushed = self._digest(inputs.registry, inputs.repository, inputs.tag) == state.digest
        except AccessDeniedError as error:
            # A refresh has only the password of the last `up`, and the `up` that follows it brings the new one.
            self.call.warn(f"{error.cause} So it was not refreshed. A new password counts from this `up` on.")
            return inputs, state
        return inputs.model_copy(update={"pushed": pushed}), state

    def delete(self, inputs: ImageInputs, state: ImageState) -> None:
        try:
            held = _held_by_runs(inputs.pulled_in)
        except GpuyardError as error:
            # The namespace or the context may be gone for good, so an error would never end.
            self.call.warn(f"{inputs.repository} stays in its registry, since a run might need it. {error.cause}")
            return
        for build in self._builds(inputs, state):
            if self._digest(inputs.registry, build.repository, build.tag) != build.digest:
                continue
            manifest = _reference(build.repository, digest=build.digest)
            if f"{build.repository}@{build.digest}" in held:
                self.call.warn(f"A live run keeps {build.repository}:{build.tag}. Delete that tag when it has ended.")
            elif not _client(self.connection, inputs.registry, manifest).delete(manifest):
                self.call.warn(f"The registry doesn't let us delete {build.repository}:{build.tag}. It stays.")

    def _builds(self, inputs: ImageInputs, state: ImageState) -> list[PushedImage]:
        current = PushedImage(repository=inputs.repository, tag=inputs.tag, digest=state.digest)
        return [*state.earlier, current]

    def _digest(self, registry: str, repository: str, tag: str) -> str | None:
        image = _reference(repository, tag)
        return _client(self.connection, registry, image).digest(image, may_be_new=True)

    def _push_if_missing(self, inputs: ImageInputs, earlier: list[PushedImage], adopt: bool = True) -> ImageState:
        # Asking first also finds a wrong password before the build, not after it.
        present = self._digest(inputs.registry, inputs.repository, inputs.tag)
        digest = present if present and adopt else self._build(inputs)
        return ImageState(digest=digest, reference=f"{inputs.repository}@{digest}", earlier=earlier)

    def _build(self, inputs: ImageInputs) -> str:
        name = f"{inputs.repository}:{inputs.tag}"
        # A registry deletes by digest. These labels give each tag a digest of its own.
        labels = {"gpuyard.stack": inputs.stack, "gpuyard.tag": inputs.tag}
        recipe = ImageWithEnvironment.model_validate(inputs.recipe)
        with new_build_folder(self.connection.builder(recipe.build_on), self.call) as build:
            podman = builder_in(build, self.connection.settings.registries, preferred=inputs.registry)
            podman.build(recipe, Path.cwd(), inputs.platform, name, labels)
            return podman.push(name)


class Digest(Lifecycle[DigestInputs, DigestState]):
    """Follows a tag, so that a new push rolls the pod and a restart alone never changes its image."""

    inputs = DigestInputs

    def create(self, inputs: DigestInputs) -> DigestState:
        try:
            pinned = self._pinned(inputs)
        except (UnreachableError, AccessDeniedError) as error:
            # The cluster may reach a registry that this machine can't.
            self.call.warn(f"{error.cause} So {inputs.image} is run by its tag, and a new push won't roll it.")
            return DigestState(reference=inputs.image)
        if pinned is None:
            raise ImageNotFoundError(
                f"The image {inputs.image} was not found in its registry.", "Check its name and tag."
            )
        return DigestState(reference=pinned)

    def read(self, inputs: DigestInputs, state: DigestState) -> tuple[DigestInputs, DigestState]:
        if state.reference == inputs.image:
            return inputs, state
        try:
            return inputs, DigestState(reference=self._pinned(inputs) or state.reference)
        except (UnreachableError, AccessDeniedError) as error:
            self.call.warn(f"{error.cause} So {inputs.image} keeps the digest that it has.")
            return inputs, state

    def _pinned(self, inputs: DigestInputs) -> str | None:
        image = Reference.parse(inputs.image)
        assert image
        digest = _client(self.connection, inputs.registry, image).digest(image)
        return f"{image.repository}@{digest}" if digest else None
