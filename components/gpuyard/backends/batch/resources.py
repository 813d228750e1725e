"""A cluster with a login node and shared storage, and the artifacts that its jobs share."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pulumi

from gpuyard.artifacts.sif import build_job
from gpuyard.backends.batch import script
from gpuyard.execution import layout
from gpuyard.plan import images
from gpuyard.plan.artifacts import Artifact, Needs, run_key
from gpuyard.plan.build_inputs import definition_of
from gpuyard.plan.model import BuiltImage, Job, PulledImage, Recipe
from gpuyard.provider import schema
from gpuyard.provider.schema import State
from gpuyard.resources.cluster import ClusterResources, DeclaredJob, typed_request, version_of
from gpuyard.resources.folder import Folder
from gpuyard.resources.plugin import Provider
from gpuyard.resources.secrets import as_secret_file

_PROVIDER_KEYS = {
    "ssh",
    "jump",
    "transport",
    "kerberos",
    "modules",
    "module_paths",
    "purge_modules",
    "runtime",
    "automount",
}


class BatchCluster(ClusterResources):
    @cached_property
    def folder(self) -> Folder:
        keys = self.spec.model_dump(mode="json", include=_PROVIDER_KEYS, exclude_defaults=True)
        registries = self.shared.registries
        logins = registries.setting() if registries.access else None
        provider = Provider(self.name, kind=self.spec.kind, batch=json.dumps(keys), registries=logins)
        me = self.shared.plan.identity
        inputs = {"host": self.spec.ssh, "dir": self.spec.dir, "stack": str(me), "fingerprint": me.fingerprint}
        return Folder(self.name, provider, (schema.FolderInputs, schema.FolderState), inputs)

    def job(self, job: Job, parent: pulumi.Resource, parent_runs: Sequence[pulumi.Output[str]]) -> DeclaredJob:
        folder, needs = self.folder, self.shared.artifacts.of(job)
        sif = folder.once(needs.sif, (schema.SifInputs, schema.SifState), lambda made: self._sif_inputs(job, made))
        first = sif + folder.once(needs.code, (schema.CodeInputs, State), lambda made: {"source": made.name})
        first += folder.once(needs.image, (schema.MigratedImageInputs, State), lambda _: self._image_inputs(job))
        first += folder.once(needs.venv, (schema.VenvInputs, State), lambda _: self._venv_inputs(job, needs), sif)
        if needs.secrets:
            values = as_secret_file(job.secret_values(self.shared.secrets))
            first.append(folder.file(needs.secrets.path, values, parent, private=True))
        text = folder.path.apply(lambda path: script.render(job, needs, path))
        folder.scripts.append(file := folder.file(layout.script(job.name), text, parent, first, **typed_request(job)))
        run = None
        if job.spec.submit == "on-change":
            after = {name: run_key(job.identity, name, self.spec.dir) for name in job.spec.after}
            inputs: dict[str, Any] = {
                "folder": folder.path,
                "job": job.name,
                "key": run_key(job.identity, job.name, self.spec.dir),
            }
            inputs |= {"version": version_of(text, *parent_runs), "after": after}
            submitted = folder.declare(job.full_name, (schema.RunInputs, schema.RunState), inputs, parent, [file])
            run = submitted.output("run")
        return DeclaredJob(folder.path.apply(lambda path: f"{path}/{layout.script(job.name)}"), run)

    def finish(self) -> None:
        self.folder.tidy()

    def _sif_inputs(self, job: Job, sif: Artifact) -> dict[str, Any]:
        image = job.image
        way = self.spec.sif.pull if isinstance(image, PulledImage) else self.spec.sif.build
        inputs: dict[str, Any] = {"way": way, "platform": self.spec.platform}
        if way == "job":
            inputs["job"] = self.folder.path.apply(lambda folder: build_job.describe(job, sif, folder))
        if isinstance(image, PulledImage):
            registry = image.registry and image.registry.name
            return inputs | {"reference": str(image.reference), "registry": registry, "build_on": image.build_on}
        if isinstance(image, BuiltImage):
            return inputs | {"reference": self.shared.images[image.name].reference, "registry": image.registry.name}
        assert isinstance(image, Recipe)
        definition = definition_of(image.spec, image.root) if image.spec.definition else None
        if definition and definition.ready_sif:
            inputs |= {"way": "upload", "job": None}
        base = definition.base if definition else None
        holder = images.registry_holding(self.shared.plan.stack, base, self.spec.registry) if base else None
        own = {"recipe": image.stored(), "platform": image.platform, "build_on": image.spec.build_on}
        return inputs | own | {"registry": holder and holder.name}

    def _venv_inputs(self, job: Job, needs: Needs) -> dict[str, Any]:
        assert job.spec.venv
        lists = {"pip": job.spec.venv.pip, "requirements": job.spec.venv.requirements, "modules": job.spec.modules}
        return {"image": script.image_path(job, needs)} | {key: list(values) for key, values in lists.items()}
