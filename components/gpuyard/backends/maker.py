"""Making what a single run needs with the plugin's own lifecycles, and without Pulumi or its state."""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuyard import kinds
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import ImageNotFoundError
from gpuyard.interfaces.lifecycle import Call
from gpuyard.plan.data import Data, pin_inputs, secrets_of
from gpuyard.plan.model import BuiltImage, Job, Plan
from gpuyard.provider.registry_logins import access_to
from gpuyard.provider.schema import INPUTS, DigestInputs, ImageInputs, PinInputs, RegistryAccess, Settings
from gpuyard.remote.transport import Transport
from gpuyard.storage.connection import Connection


@dataclass(frozen=True)
class Maker:
    plan: Plan
    secret: Callable[[str], str]
    say: Callable[[str], None]

    @cached_property
    def registries(self) -> dict[str, RegistryAccess]:
        return access_to(self.plan, self.secret)

    def secrets_of(self, job: Job) -> dict[str, str]:
        return {name: job.own_secrets.get(name) or self.secret(name) for name in job.spec.secrets}

    def make(self, token: str, inputs: dict[str, Any], settings: Settings, transport: Transport | None = None) -> Any:
        needs_logins = inputs.get("registry") or inputs.get("recipe")
        connection = Connection(
            settings.model_copy(update={"registries": self.registries} if needs_logins else {}), transport
        )
        lifecycle = kinds.load(kinds.LIFECYCLES[token])(Call(connection, "run", lambda _: None, self.say))
        # A lifecycle takes the current folder for the project's, as it is under Pulumi.
        with chdir(self.plan.stack.file.root):
            return lifecycle.create(INPUTS[token](**inputs))

    def pushed(self, image: BuiltImage) -> str:
        """One that is in the registry already is not built again."""
        self.say(f"Looking for the image {image.recipe.name} in its registry, and building it if need be.")
        return str(self.make(ImageInputs.token, image.inputs(self.plan.identity), Settings()).reference)

    def source_of(self, data: Data) -> dict[str, Any]:
        source: dict[str, Any] = {"secrets": secrets_of(data, self.secret)}
        if data.spec.huggingface:
            source["commit"] = self.make(PinInputs.token, pin_inputs(data) | source, Settings()).commit
        return source

    def pinned(self, image: str) -> str | None:
        """Returns the reference with its digest, or None if its registry says that it has no such image."""
        holder = next((e.name for e in self.plan.registries_in_use() if image.startswith(f"{e.spec.host}/")), None)
        try:
            return str(self.make(DigestInputs.token, {"image": image, "registry": holder}, Settings()).reference)
        except ImageNotFoundError:
            return None


@dataclass(frozen=True)
class KnownFolder:
    """A destination of artifacts whose path is known."""

    maker: Maker
    artifacts: Artifacts
    path: str

    @property
    def plan(self) -> Plan:
        return self.maker.plan

    def from_path(self, make: Callable[[str], Any]) -> Any:
        return make(self.path)

    def pushed(self, image: BuiltImage) -> str:
        return self.maker.pushed(image)

    def source_of(self, data: Data) -> dict[str, Any]:
        return self.maker.source_of(data)
