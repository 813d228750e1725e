"""The keys of a PBS cluster."""

import re
from typing import Literal

from pydantic import Field

from gpuyard.backends.batch.cluster import SCHEDULER_KEYS, BatchCluster, batch_capabilities
from gpuyard.spec.base import Model
from gpuyard.spec.limits import Word

ON_PATH = "PATH=$PATH:${PBS_EXEC:-/opt/pbs}/bin"
"""A site may leave PBS's commands off the PATH."""


def bare_name(directive: str) -> str:
    """Removes the prefix that says where a resource goes, as in `l.jobfs` or `select.cl_adan`."""
    return re.sub(r"^(l|select)\.", "", directive)


class Pbs(Model):
    dialect: Literal["select", "totals"] = Field("select", description="`select=` chunks, or job-wide totals.")
    account_option: Literal["A", "P"] = Field("A", description="The qsub option that names who pays.")
    gpu_memory: Word = Field("gpu_mem", description="The resource that a job's `gpu_memory` sets.")
    gpu_model: Word | None = Field(None, description="The resource that selects a GPU model.")
    gpu_capability: Word | None = Field(None, description="The one that takes values like compute_70 and sm_70.")


class PbsCluster(BatchCluster):
    capabilities = batch_capabilities("PBS", SCHEDULER_KEYS)

    pbs: Pbs = Field(default_factory=Pbs, description="How a PBS job asks for things.")

    def directive_means(self, written: str, name: str) -> bool:
        """The case matters in an option's letter, but not in a resource's name."""
        written = written.lstrip("-")
        return written == name or (len(name) > 1 and bare_name(written).lower() == name.lower())

    @property
    def gpu_directives(self) -> tuple[str | None, str | None]:
        return self.pbs.gpu_capability, self.pbs.gpu_memory

    @property
    def gpu_selection(self) -> Literal["name"] | None:
        return "name" if self.pbs.gpu_model else None
