"""The name of a SIF on a cluster, and the way in which it gets there."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, cast

from gpuyard.artifacts.image import ImageArtifact
from gpuyard.artifacts.sif import build_job
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.plan.build_inputs import definition_of
from gpuyard.plan.images import registry_holding
from gpuyard.plan.model import Job, PulledImage, Recipe

if TYPE_CHECKING:
    from gpuyard.interfaces.artifact import Destination
    from gpuyard.plan.model import AnyWorkload


class Sif(ImageArtifact):
    token, form, path_pattern, is_in_a_store = "gpuyard:storage:Sif", "sif", "images/{}-{}.sif", False

    def resource(self, workload: AnyWorkload, folder: Destination) -> tuple[str, dict[str, Any]]:
        image, cluster, (token, inputs) = workload.image, workload.on(BatchCluster), super().resource(workload, folder)
        inputs["way"] = cluster.sif.pull if isinstance(image, PulledImage) else cluster.sif.build
        inputs |= {
            "temp": cluster.sif.temp,
            "threads": math.ceil(cluster.sif.cpus),
            "poll_interval": cluster.poll_interval,
        }
        if inputs["way"] == "job":
            inputs["job"] = folder.from_path(lambda path: build_job.describe(cast(Job, workload), self, path))
        if isinstance(image, PulledImage):
            inputs["build_on"] = image.build_on
        elif isinstance(image, Recipe):
            definition = definition_of(image.spec, image.root) if image.spec.definition else None
            if definition and definition.ready_sif:
                inputs |= {"way": "upload", "job": None}
            base = definition.base if definition else None
            holder = registry_holding(folder.plan.stack, base, cluster.registry) if base else None
            inputs |= {"build_on": image.spec.build_on, "registry": holder and holder.name}
        return token, inputs
