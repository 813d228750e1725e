"""A cluster with a login node and shared storage, and the artifacts that its jobs share."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pulumi

from gpuyard.backends.batch import build_job, script
from gpuyard.plan import images
from gpuyard.plan.artifacts import Artifact, Artifacts, Needs
from gpuyard.plan.build_inputs import definition_of
from gpuyard.plan.model import BuiltImage, Job, Plan, PulledImage, Recipe
from gpuyard.provider import schema
from gpuyard.provider.schema import Inputs, State
from gpuyard.resources.image import Image
from gpuyard.resources.plugin import PluginResource, Provider
from gpuyard.resources.registries import Registries
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

_PROVIDER_KEYS = {"ssh", "jump", "transport", "kerberos", "modules", "purge_modules", "runtime", "automount"}


class BatchCluster:
    def __init__(
        self, cluster: Entry[Cluster], plan: Plan, registries: Registries, pushed: Mapping[str, Image]
    ) -> None:
        self.name, self._spec, self._plan, self._pushed = cluster.name, cluster.spec, plan, pushed
        keys = cluster.spec.model_dump(mode="json", include=_PROVIDER_KEYS, exclude_defaults=True)
        logins = registries.setting() if registries.access else None
        self.provider = Provider(cluster.name, kind=cluster.spec.kind, batch=json.dumps(keys), registries=logins)
        self._stack = str(plan.identity)
        inputs = {"host": cluster.spec.ssh, "dir": cluster.spec.dir, "stack": self._stack}
        self.folder: pulumi.Output[str] = self.declare(
            cluster.name, (schema.FolderInputs, schema.FolderState), inputs
        ).output("path")
        # With the host among its inputs, a file is written again when the address changes.
        self._place = {"host": cluster.spec.ssh, "folder": self.folder, "stack": self._stack}
        self.artifacts = Artifacts()
        self._made: dict[str, pulumi.Resource] = {}

    def declare(
        self,
        name: str,
        kind: tuple[type[Inputs], type[State]],
        inputs: Mapping[str, Any],
        parent: pulumi.Resource | None = None,
        after: Sequence[pulumi.Resource] = (),
    ) -> PluginResource:
        return PluginResource(
            name, kind, inputs, pulumi.ResourceOptions(parent=parent, provider=self.provider, depends_on=after)
        )

    def file(
        self,
        path: str,
        content: pulumi.Input[str],
        parent: pulumi.Resource,
        after: Sequence[pulumi.Resource] = (),
        **more: Any,
    ) -> PluginResource:
        inputs = self._place | {"path": path, "content": content} | more
        return self.declare(f"{path}@{self.name}", (schema.FileInputs, schema.FileState), inputs, parent, after)

    def provide(self, job: Job, needs: Needs) -> list[pulumi.Resource]:
        """The job's image, virtualenv and code. Each is declared once, whichever jobs use it."""
        sif = self._once(needs.sif, (schema.SifInputs, schema.SifState), lambda made: self._sif_inputs(job, made))
        code = self._once(needs.code, (schema.CodeInputs, State), lambda made: {"source": made.name})
        venv = self._once(needs.venv, (schema.VenvInputs, State), lambda _: self._venv_inputs(job, needs), sif)
        return [*sif, *code, *venv]

    def tidy(self, scripts: Sequence[pulumi.Resource]) -> None:
        inputs = {"folder": self.folder, "stack": self._stack, "keep": sorted(self._made)}
        self.declare(self.name, (schema.TidyInputs, State), inputs, after=scripts)

    def _once(
        self,
        artifact: Artifact | None,
        kind: tuple[type[Inputs], type[State]],
        own_inputs: Callable[[Artifact], Mapping[str, Any]],
        after: Sequence[pulumi.Resource] = (),
    ) -> list[pulumi.Resource]:
        if artifact is None:
            return []
        if artifact.id not in self._made:
            inputs = {**self._place, "path": artifact.path, "artifact": artifact.id, **own_inputs(artifact)}
            self._made[artifact.id] = self.declare(f"{artifact.name}@{self.name}", kind, inputs, after=after)
        return [self._made[artifact.id]]

    def _sif_inputs(self, job: Job, sif: Artifact) -> dict[str, Any]:
        image = job.image
        way = self._spec.sif.pull if isinstance(image, PulledImage) else self._spec.sif.build
        inputs: dict[str, Any] = {"way": way, "platform": self._spec.platform}
        if way == "job":
            inputs["job"] = self.folder.apply(lambda folder: build_job.describe(job, sif, folder))
        if isinstance(image, PulledImage):
            registry = image.registry and image.registry.name
            return inputs | {"reference": str(image.reference), "registry": registry, "build_on": image.build_on}
        if isinstance(image, BuiltImage):
            return inputs | {"reference": self._pushed[image.name].reference, "registry": image.registry.name}
        assert isinstance(image, Recipe)
        base = definition_of(image.spec, image.root).base if image.spec.definition else None
        holder = images.registry_holding(self._plan.stack, base, self._spec.registry) if base else None
        own = {"recipe": image.stored(), "platform": image.platform, "build_on": image.spec.build_on}
        return inputs | own | {"registry": holder and holder.name}

    def _venv_inputs(self, job: Job, needs: Needs) -> dict[str, Any]:
        assert job.spec.venv
        lists = {"pip": job.spec.venv.pip, "requirements": job.spec.venv.requirements, "modules": job.spec.modules}
        return {"image": script.image_path(job, needs)} | {key: list(values) for key, values in lists.items()}
