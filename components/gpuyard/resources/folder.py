"""The stack's folder on a login node or a host, and the files and artifacts that are declared in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pulumi

from gpuyard.execution import layout
from gpuyard.execution.declaration import declaration_of
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.script import Script
from gpuyard.interfaces.artifact import Artifact
from gpuyard.plan.data import Data
from gpuyard.plan.model import AnyWorkload, BuiltImage, Job, Plan
from gpuyard.plan.policy_context import ScriptContext
from gpuyard.provider import schema
from gpuyard.resources.cluster import Shared
from gpuyard.resources.data import stored_with
from gpuyard.resources.plugin import PluginResource, Provider


class Folder:
    def __init__(
        self, name: str, shared: Shared, provider: Provider, takes: type[schema.Inputs], inputs: Mapping[str, Any]
    ) -> None:
        """`takes` and `inputs` are those of the resource that makes it."""
        self.name, self.shared, self.provider, me = name, shared, provider, shared.plan.identity
        self.resource = self.declare(name, takes, {**inputs, "stack": str(me), "fingerprint": me.fingerprint})
        self.path: pulumi.Output[str] = self.resource.output("path")
        # With the host among its inputs, a file is written again when the address changes.
        self.place = {"host": inputs["host"], "folder": self.path, "stack": str(me)}
        self.before_tidying: list[pulumi.Resource] = []
        self._made: dict[str, PluginResource] = {}

    @property
    def plan(self) -> Plan:
        return self.shared.plan

    @property
    def artifacts(self) -> Artifacts:
        return self.shared.artifacts

    def from_path(self, make: Callable[[str], Any]) -> pulumi.Output[Any]:
        return self.path.apply(make)

    def pushed(self, image: BuiltImage) -> pulumi.Output[str]:
        return self.shared.images[image.name].reference

    def source_of(self, data: Data) -> dict[str, Any]:
        return self.shared.data[data.name]

    def declaration(self, job: Job) -> pulumi.Input[str]:
        """This is for a job whose script has been declared."""
        made = {data.name: self._made[link.id] for data, link in zip(job.data, self.artifacts.data(job), strict=True)}
        return stored_with(declaration_of(job, self.artifacts), made)

    def declare(
        self,
        name: str,
        takes: type[schema.Inputs],
        inputs: Mapping[str, Any],
        parent: pulumi.Resource | None = None,
        after: Sequence[pulumi.Resource] = (),
    ) -> PluginResource:
        options = pulumi.ResourceOptions(parent=parent, provider=self.provider, depends_on=after)
        return PluginResource(name, takes, inputs, options)

    def artifact(
        self, artifact: Artifact | None, workload: AnyWorkload, after: Sequence[pulumi.Resource] = ()
    ) -> list[pulumi.Resource]:
        """An artifact is declared once, however many workloads use it."""
        if artifact is None:
            return []
        if artifact.id not in self._made:
            token, own = artifact.resource(workload, self)
            inputs = {**self.place, "path": artifact.path, "artifact": artifact.id, **own}
            name = f"{artifact.name}@{self.name}"
            self._made[artifact.id] = self.declare(name, schema.INPUTS[token], inputs, after=after)
        return [self._made[artifact.id]]

    def script(
        self, workload: AnyWorkload, script: pulumi.Output[Script], secrets: pulumi.Input[str], parent: pulumi.Resource
    ) -> PluginResource:
        """Declares the workload's script after all that it needs. `secrets` is the text of its private file."""
        needs = self.shared.artifacts.of(workload)
        image = self.artifact(needs.image, workload)
        first = [*image, *self.artifact(needs.code, workload), *self.artifact(needs.venv, workload, image)]
        first += [made for each in (needs.environment, *needs.data) for made in self.artifact(each, workload)]
        if needs.secrets:
            token, own = needs.secrets.resource(workload, self)
            inputs = self.place | {"path": needs.secrets.path, "content": secrets} | own
            first.append(self.declare(f"{needs.secrets.name}@{self.name}", schema.INPUTS[token], inputs, parent))
        # The request goes along, so that a policy needn't parse the text.
        request = {key: value for key, value in asdict(workload.request).items() if value not in (None, [], (), {})}
        request["context"] = ScriptContext.of(workload).stored()
        path = layout.script(workload.name)
        text = {"content": script.apply(lambda made: made.users_part), "own_part": script.apply(Script.reference)}
        inputs = self.place | text | {"path": path, "cluster": workload.cluster.name, "request": request}
        self.before_tidying.append(
            file := self.declare(f"{path}@{self.name}", schema.FileInputs, inputs, parent, first)
        )
        return file

    def tidy(self) -> None:
        inputs = {"folder": self.path, "stack": self.place["stack"], "keep": sorted(self._made)}
        self.declare(self.name, schema.TidyInputs, inputs, after=self.before_tidying)
