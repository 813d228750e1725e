"""The batch schedulers, by a cluster's `kind`."""

from gpuyard.backends.batch.scheduler import Scheduler
from gpuyard.backends.pbs.scheduler import Pbs
from gpuyard.backends.slurm.scheduler import Slurm

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs()}
