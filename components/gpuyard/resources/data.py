"""What all clusters share of a data set: its secrets, and the commit that it is pinned to."""

from collections.abc import Mapping
from typing import Any

import pulumi

from gpuyard.execution.declaration import Declaration
from gpuyard.plan.data import Data, pin_inputs, secrets_of
from gpuyard.provider.schema import PinInputs
from gpuyard.resources.components import DATA, component
from gpuyard.resources.plugin import PluginResource, Provider


def declare_source(
    data: Data, secrets: Mapping[str, str], provider: Provider | None, parent: pulumi.Resource | None
) -> dict[str, Any]:
    """Returns the inputs that each cluster's resource for it takes."""
    values = secrets_of(data, secrets.__getitem__)
    source: dict[str, Any] = {"secrets": pulumi.Output.secret(values) if values else {}}
    if provider:
        options = pulumi.ResourceOptions(parent=parent or component(DATA, data.name), provider=provider)
        source["commit"] = PluginResource(data.name, PinInputs, pin_inputs(data) | source, options).output("commit")
    return source


def stored_with(made: Declaration, resources: Mapping[str, PluginResource]) -> pulumi.Input[str]:
    """Adds to a run's record the version that each of its data sets turns out to have."""
    if not resources:
        return made.stored()
    versions = pulumi.Output.all(**{name: each.output("version") for name, each in resources.items()})
    return versions.apply(lambda found: made.with_data(found).stored())
