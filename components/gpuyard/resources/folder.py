"""The stack's folder on a login node or a host, and the files and artifacts that are declared in it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pulumi

from gpuyard.plan.artifacts import Artifact
from gpuyard.provider import schema
from gpuyard.provider.schema import Inputs, State
from gpuyard.resources.plugin import PluginResource, Provider

Kind = tuple[type[Inputs], type[State]]


class Folder:
    def __init__(self, name: str, provider: Provider, kind: Kind, inputs: Mapping[str, Any]) -> None:
        """`kind` and `inputs` are those of the resource that makes it."""
        self.name, self.provider = name, provider
        self.resource = self.declare(name, kind, inputs)
        self.path: pulumi.Output[str] = self.resource.output("path")
        # With the host among its inputs, a file is written again when the address changes.
        self.place = {"host": inputs["host"], "folder": self.path, "stack": inputs["stack"]}
        self.scripts: list[pulumi.Resource] = []
        self._made: dict[str, pulumi.Resource] = {}

    def declare(
        self,
        name: str,
        kind: Kind,
        inputs: Mapping[str, Any],
        parent: pulumi.Resource | None = None,
        after: Sequence[pulumi.Resource] = (),
    ) -> PluginResource:
        options = pulumi.ResourceOptions(parent=parent, provider=self.provider, depends_on=after)
        return PluginResource(name, kind, inputs, options)

    def file(
        self,
        path: str,
        content: pulumi.Input[str],
        parent: pulumi.Resource,
        after: Sequence[pulumi.Resource] = (),
        **more: Any,
    ) -> PluginResource:
        inputs = self.place | {"path": path, "content": content} | more
        return self.declare(f"{path}@{self.name}", (schema.FileInputs, schema.FileState), inputs, parent, after)

    def once(
        self,
        artifact: Artifact | None,
        kind: Kind,
        own_inputs: Callable[[Artifact], Mapping[str, Any]],
        after: Sequence[pulumi.Resource] = (),
    ) -> list[pulumi.Resource]:
        """Each is declared once, whichever workloads use it."""
        if artifact is None:
            return []
        if artifact.id not in self._made:
            inputs = {**self.place, "path": artifact.path, "artifact": artifact.id, **own_inputs(artifact)}
            self._made[artifact.id] = self.declare(f"{artifact.name}@{self.name}", kind, inputs, after=after)
        return [self._made[artifact.id]]

    def tidy(self) -> None:
        """After all its `scripts`."""
        inputs = {"folder": self.path, "stack": self.place["stack"], "keep": sorted(self._made)}
        self.declare(self.name, (schema.TidyInputs, State), inputs, after=self.scripts)
