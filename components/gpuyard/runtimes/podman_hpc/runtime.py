"""podman-hpc, in place of Singularity: Podman, whose images are migrated to a store that compute nodes share."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from gpuyard.findings import Finding
from gpuyard.offline.checks import Fault
from gpuyard.plan.model import ImageFile, Job, Recipe
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

RUNSCRIPT = "/.gpuyard-runscript"
"""In each image: starts its own entry point, which a compute node has no way to look up."""
LIST_IMAGES = "\"$GPUYARD_RUNTIME\" images --format '{{.ReadOnly}} {{.Repository}}:{{.Tag}}'"
"""Only `images` and `run` see the shared store, and to them it is the one that is read-only."""
_START_A_SHARED_CONTAINER = {"--mpi", "--cuda-mpi", "--openmpi-pmi2"}


def image_name(artifact_path: str) -> str:
    slug, _, version = PurePosixPath(artifact_path).stem.rpartition("-")
    return f"localhost/gpuyard/{slug}:{version}"


def is_migrated(name: str) -> str:
    """A shell test."""
    listing = f"images=$({LIST_IMAGES}) || exit 125"
    return f"""{{ {listing}; printf '%s\\n' "$images" | grep -qxF 'true {name}'; }}"""


def cluster_faults(cluster: Entry[Cluster]) -> Iterator[Finding]:
    def refused(key: str, cause: str, fix: str) -> Finding:
        return cluster.origin.at(key).error("unsupported", f"cluster `{cluster.name}`: {cause}", fix)

    spec = cluster.spec
    if spec.kind != "slurm":
        yield refused("runtime", "gpuyard starts podman-hpc only under Slurm.", "Use apptainer or singularity.")
    if spec.gpu_flag != "nv":
        yield refused("gpu_flag", "podman-hpc has no option for AMD's GPUs.", "Remove it, or use another `runtime`.")
    if "sif" in spec.model_fields_set:
        yield refused("sif", "podman-hpc has no SIFs, and makes its images on the login node.", "Remove it.")
    for option in sorted(_START_A_SHARED_CONTAINER.intersection(spec.runtime_options)):
        cause = f"with {option}, podman-hpc puts a node's tasks in one container, and gpuyard gives each its own."
        yield refused("runtime_options", cause, "Remove it. PyTorch needs only --nccl.")


def job_faults(job: Job) -> Iterator[Fault]:
    if isinstance(job.image, ImageFile) and job.image.path:
        fix = "Name the reference that it was made from, or declare an image."
        yield "image", "unsupported", "the cluster's runtime is podman-hpc, which can't run a SIF.", fix
    if isinstance(job.image, Recipe) and job.image.spec.definition:
        cause = "the cluster's runtime is podman-hpc, which can't build a definition file."
        yield "image", "unsupported", cause, "Give the image `from` or a `dockerfile`."
    if job.spec.venv:
        cause = "gpuyard makes a `venv` only with Apptainer or Singularity, and the cluster's runtime is podman-hpc."
        yield "venv", "unsupported", cause, "Declare an image with `from` and `pip`. It is built on the login node."
