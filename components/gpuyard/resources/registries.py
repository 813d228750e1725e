"""The stack's registries: the provider that builds and pushes, and the logins that clusters pull with."""

import json
from collections.abc import Mapping
from functools import cached_property

import pulumi

from gpuyard.plan.model import BuiltImage, ImageSource, Plan, PulledImage
from gpuyard.provider.registry_logins import access_to, pull_config
from gpuyard.provider.schema import RegistryAccess
from gpuyard.resources.plugin import Provider
from gpuyard.resources.secrets import resolved


class Registries:
    def __init__(self, plan: Plan, secrets: Mapping[str, str], passwords: Mapping[str, pulumi.Output[str]]) -> None:
        """`passwords` are those that a program gave, by registry."""
        self._passwords = dict(passwords)
        self.access = access_to(plan, secrets.get)

    def setting(self) -> pulumi.Output[str]:
        """Returns the logins in the form that a provider takes."""

        def text(known: Mapping[str, RegistryAccess]) -> str:
            values = {name: access.model_dump(exclude_defaults=True) for name, access in known.items()}
            return json.dumps(values, sort_keys=True)

        return pulumi.Output.secret(self._with_passwords(*self.access).apply(text))

    def _with_passwords(self, *names: str) -> pulumi.Output[dict[str, RegistryAccess]]:
        def filled(given: Mapping[str, str]) -> dict[str, RegistryAccess]:
            return {
                name: self.access[name].model_copy(update={"password": given[name]} if name in given else {})
                for name in names
            }

        return resolved({name: self._passwords[name] for name in names if name in self._passwords}).apply(filled)

    @cached_property
    def provider(self) -> Provider:
        # No cluster's name has a colon, so this is no cluster's provider.
        return Provider("gpuyard:registries", registries=self.setting())

    def pull_config(self, image: ImageSource | None) -> pulumi.Output[str] | None:
        """Returns the login of the image's registry, if the stack declares it. No other login leaves this machine."""
        if not isinstance(image, BuiltImage | PulledImage) or image.registry is None or image.registry.spec.pull_secret:
            return None
        repository = image.repository if isinstance(image, BuiltImage) else image.reference.repository
        name = image.registry.name
        if name not in self._passwords and not self.access[name].login(repository):
            return None

        return pulumi.Output.secret(
            self._with_passwords(name).apply(lambda known: pull_config(known[name], repository))
        )
