"""What podman-hpc needs of a cluster and of a job."""

from collections.abc import Iterator, Sequence

from gpuyard import shell
from gpuyard.artifacts.migrated_image.artifact import RUNSCRIPT
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import Finding
from gpuyard.interfaces.runtime import Runtime
from gpuyard.plan.faults import Fault
from gpuyard.plan.model import AnyWorkload, ImageFile, Recipe
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

_START_A_SHARED_CONTAINER = {"--mpi", "--cuda-mpi", "--openmpi-pmi2"}


class PodmanHpc(Runtime):
    programs = ("podman-hpc",)
    image_artifact = "migrated_image"
    jobs_are_root = True

    def entry_point(self, args: Sequence[str]) -> str:
        return f"exec {shell.join(['/bin/sh', RUNSCRIPT, *args])}"

    def check_cluster(self, cluster: Entry[Cluster]) -> Iterator[Finding]:
        def refused(key: str, cause: str, fix: str) -> Finding:
            return cluster.origin.at(key).error("unsupported", f"cluster `{cluster.name}`: {cause}", fix)

        spec = cluster.spec.as_a(BatchCluster)
        if spec.gpu_flag != "nv":
            yield refused(
                "gpu_flag", "podman-hpc has no option for AMD's GPUs.", "Remove it, or use another `runtime`."
            )
        if "sif" in spec.model_fields_set:
            yield refused("sif", "podman-hpc has no SIFs, and makes its images on the login node.", "Remove it.")
        for option in sorted(_START_A_SHARED_CONTAINER.intersection(spec.runtime_options)):
            cause = f"with {option}, podman-hpc puts a node's tasks in one container, and gpuyard gives each its own."
            yield refused("runtime_options", cause, "Remove it. PyTorch needs only --nccl.")

    def check_workload(self, workload: AnyWorkload) -> Iterator[Fault]:
        if getattr(workload.spec, "mpi", False):
            cause = "podman-hpc gives MPI a world only in a shared container, and gpuyard gives each task its own."
            yield "mpi", "unsupported", cause, "Use `modules` or `conda` in place of the `image`."
        if isinstance(workload.image, ImageFile) and workload.image.path:
            fix = "Name the reference that it was made from, or declare an image."
            yield "image", "unsupported", "the cluster's runtime is podman-hpc, which can't run a SIF.", fix
        if isinstance(workload.image, Recipe) and workload.image.spec.definition:
            cause = "the cluster's runtime is podman-hpc, which can't build a definition file."
            yield "image", "unsupported", cause, "Give the image `from` or a `dockerfile`."
