"""`submit` on a host that is part of no cluster."""

import pytest

from gpuyard.backends.batch.queue import Queue
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.remote.local import LocalTransport

UNCONFIGURED = "sbatch: fatal: Could not establish a configuration source"


@pytest.mark.parametrize(
    ("kind", "commands", "said"),
    [
        ("slurm", "sbatch() { no-such-command; }", "There is no scheduler on this machine"),
        ("pbs", "qsub() { no-such-command; }", "There is no scheduler on this machine"),
        ("slurm", f"sbatch() {{ echo {UNCONFIGURED} >&2; return 1; }}", "There is no scheduler on this machine"),
        ("slurm", "sbatch() { echo Invalid account >&2; return 1; }", "refused a.sh: Invalid account"),
    ],
)
def test_a_missing_scheduler_is_told_from_a_refusal(kind, commands, said, tmp_path):
    with pytest.raises(GpuyardError, match=said):
        Queue(LocalTransport("local"), str(tmp_path), scheduler_of(kind)).submit("a.sh", before=commands)
