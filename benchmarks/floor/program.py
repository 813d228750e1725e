"""Registers the resources of another stack's state, with their parents and inputs, and works nothing out."""

import json
from pathlib import Path

import pulumi

made: dict[str, pulumi.Resource] = {}
providers: dict[str, pulumi.ProviderResource] = {}
for stored in json.loads(Path("resources.json").read_text()):
    urn, kind, inputs = stored["urn"], stored["type"], stored.get("inputs", {})
    name = urn.rpartition("::")[2]
    provider = providers.get(stored.get("provider", "").rpartition("::")[0])
    options = pulumi.ResourceOptions(parent=made.get(stored.get("parent")), provider=provider)
    if kind.startswith("pulumi:providers:"):
        providers[urn] = pulumi.ProviderResource("gpuyard", name)
    elif stored["custom"]:
        pulumi.CustomResource(kind, name, inputs, options)
    elif kind != "pulumi:pulumi:Stack":
        made[urn] = pulumi.ComponentResource(kind, name, None, options)
