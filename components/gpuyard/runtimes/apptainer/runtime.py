"""Apptainer and Singularity take the same arguments, so a cluster that names neither gets whichever it has."""

from collections.abc import Iterator, Sequence

from gpuyard import shell
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.interfaces.runtime import Runtime
from gpuyard.plan.model import AnyWorkload, BuiltImage, ImageFile, PulledImage, Recipe


class SifRuntime(Runtime):
    programs: tuple[str, ...] = ("apptainer", "singularity")
    image_artifact = "sif"
    runs_sifs = True

    def entry_point(self, args: Sequence[str]) -> str:
        # Without NO_EVAL, the run script of an image from a registry hands its arguments to a shell again.
        return f"SINGULARITY_NO_EVAL=1 exec {shell.join(['/.singularity.d/runscript', *args])}"

    def local_programs(self, workload: AnyWorkload) -> Iterator[str]:
        image, ways = workload.image, workload.on(BatchCluster).sif
        if image is None or isinstance(image, ImageFile):
            return
        source = image.recipe if isinstance(image, BuiltImage) else image
        if (source.build_on if isinstance(source, PulledImage) else source.spec.build_on) not in (None, "local"):
            return
        if isinstance(image, Recipe) and not image.spec.definition:
            yield "podman"
        if (ways.build if isinstance(image, Recipe) else ways.pull) == "upload":
            yield "apptainer"


class Apptainer(SifRuntime):
    programs = ("apptainer",)


class Singularity(SifRuntime):
    programs = ("singularity",)
