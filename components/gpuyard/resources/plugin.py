"""Declaring the resources of our own plugin."""

from collections.abc import Mapping
from typing import Any

import pulumi

from gpuyard.provider.schema import Inputs


class Provider(pulumi.ProviderResource):
    """Providers are always explicit, since a default provider would be handed the stack's `gpuyard:` keys."""

    def __init__(
        self, name: str, opts: pulumi.ResourceOptions | None = None, /, **settings: pulumi.Input[str] | None
    ) -> None:
        super().__init__("gpuyard", name, settings, opts)


class PluginResource(pulumi.CustomResource):
    def __init__(
        self,
        name: str,
        takes: type[Inputs],
        inputs: Mapping[str, Any],
        opts: pulumi.ResourceOptions,
    ) -> None:
        stores = takes.state
        assert inputs.keys() <= takes.model_fields.keys()
        outputs = dict.fromkeys(stores.model_fields)
        opts.additional_secret_outputs = list(stores.secret)
        # Defaults are sent too, since a refresh reports drift by changing them.
        super().__init__(takes.token, name, outputs | takes.defaults() | dict(inputs), opts)

    def output(self, name: str) -> pulumi.Output[Any]:
        return assigned(getattr(self, name))


def assigned(field: pulumi.Output[Any]) -> pulumi.Output[Any]:
    """What a preview or `--target` has left out is unknown, which must not read as "none"."""
    return field.apply(lambda value: pulumi.UNKNOWN if value is None else value)
