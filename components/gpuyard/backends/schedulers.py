"""The batch schedulers, by a cluster's `kind`."""

from gpuyard.interfaces.scheduler import Scheduler
from gpuyard.schedulers.pbs.scheduler import Pbs
from gpuyard.schedulers.slurm.scheduler import Slurm

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs()}
