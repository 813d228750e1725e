"""The stack's registries: the provider that builds and pushes, and the logins that clusters pull with."""

import json
from collections.abc import Mapping
from functools import cached_property

import pulumi

from gpuyard.plan.model import BuiltImage, ImageSource, Plan, PulledImage
from gpuyard.provider.schema import RegistryAccess
from gpuyard.resources.plugin import Provider
from gpuyard.spec.images import DOCKER_HUB


class Registries:
    def __init__(self, plan: Plan, secrets: Mapping[str, str]) -> None:
        self.access = {
            entry.name: RegistryAccess(
                url=entry.spec.url,
                username=entry.spec.username,
                password=secrets.get(entry.spec.password_secret or ""),
                insecure=entry.spec.insecure,
            )
            for entry in plan.registries_in_use()
        }

    def setting(self) -> pulumi.Output[str]:
        """As a provider takes them."""
        values = {name: access.model_dump(exclude_defaults=True) for name, access in self.access.items()}
        return pulumi.Output.secret(json.dumps(values, sort_keys=True))

    @cached_property
    def provider(self) -> Provider:
        # No cluster's name has a colon, so this is no cluster's provider.
        return Provider("gpuyard:registries", registries=self.setting())

    def pull_config(self, image: ImageSource) -> pulumi.Output[str] | None:
        """The login of that one registry, if the stack declares it. No other login leaves this machine."""
        if not isinstance(image, BuiltImage | PulledImage) or image.registry is None or image.registry.spec.pull_secret:
            return None
        repository = image.repository if isinstance(image, BuiltImage) else image.reference.repository
        if login := self.access[image.registry.name].login(repository):
            host = image.registry.spec.host
            key = "https://index.docker.io/v1/" if host == DOCKER_HUB else host
            return pulumi.Output.secret(json.dumps({"auths": {key: login.entry()}}))
        return None
