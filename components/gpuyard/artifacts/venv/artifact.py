"""The name of a virtualenv on a cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from gpuyard.interfaces.artifact import Artifact
from gpuyard.plan.build_inputs import requirements_of
from gpuyard.plan.model import ImageFile
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.scheduled import Scheduled

if TYPE_CHECKING:
    from gpuyard.execution.needs import Artifacts
    from gpuyard.plan.model import AnyWorkload
    from gpuyard.interfaces.artifact import Destination


class Venv(Artifact):
    @classmethod
    def of(cls, workload: AnyWorkload, artifacts: Artifacts) -> Self | None:
        venv, held = getattr(workload.spec, "venv", None), workload.environment
        if not (venv and held and workload.image and workload.cluster.spec.runs_sifs):
            return None
        image, listed = artifacts.image(workload), (venv.pip, held.requirements.named, held.requirements.texts)
        base = workload.image.path if isinstance(workload.image, ImageFile) else image and image.id
        made = short_hash(str(workload.identity), "venv", base, *listed, *[held.hash] * bool(held.project))
        return cls(made, made, f"venvs/{made}")

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        spec, image = workload.spec, folder.artifacts.of(workload).image_location(workload)
        assert isinstance(spec, Scheduled)
        assert spec.venv
        lists = {"pip": spec.venv.pip, "requirements": spec.venv.requirements, "modules": spec.modules}
        return "gpuyard:storage:Venv", {"image": image, "project": spec.venv.project} | {key: list(values) for key, values in lists.items()}
