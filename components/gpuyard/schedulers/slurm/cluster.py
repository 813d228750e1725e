"""The keys of a Slurm cluster."""

from typing import Literal

from pydantic import Field

from gpuyard.backends.batch.cluster import SCHEDULER_KEYS, BatchCluster, batch_capabilities
from gpuyard.spec.limits import Word


class SlurmCluster(BatchCluster):
    capabilities = batch_capabilities("Slurm", SCHEDULER_KEYS)

    queue_directive: Literal["partition", "qos"] = Field("partition", description="How a Slurm job names its queue.")
    gpus_directive: Literal["gres", "gpus-per-node"] = Field("gres", description="How it asks for its GPUs.")
    cpus_directive: Literal["cpus-per-task", "cpus-per-gpu"] = Field(
        "cpus-per-task", description="How a Slurm job with GPUs asks for its CPUs."
    )
    memory_directive: Literal["mem", "mem-per-cpu", "mem-per-gpu"] = Field(
        "mem", description="How it asks for its memory. A job's `memory` is a node's either way."
    )
    slurm_cluster: Word | None = Field(None, description="Slurm's --clusters, where a login node serves several.")

    def directive_means(self, written: str, name: str) -> bool:
        """sbatch accepts any abbreviation of an option."""
        written = written.lstrip("-")
        return written == name or (len(written) > 1 and name.startswith(written))

    @property
    def gpu_selection(self) -> Literal["name"]:
        return "name"
