"""A program that needs MPI, and whose tasks would each be alone."""

from collections.abc import Iterator

from gpuyard.findings import Finding
from gpuyard.mistakes.reading import Reading
from gpuyard.plan.requests import tasks_per_node

_OTHER_WAYS = ("SLURM_MPI_TYPE", "HOROVOD_GLOO", "HOROVOD_CONTROLLER", "mpirun", "mpiexec", "horovodrun")


def check(reading: Reading, is_certain: bool = False) -> Iterator[Finding]:
    """It `is_certain` where the cluster is known to give tasks no world unless it is asked to."""
    job, spec = reading.job, reading.job.spec
    is_started_often = spec.launch != "plain" and not job.script and job.request.nodes * tasks_per_node(job) > 1
    if spec.mpi or not is_started_often or any(word in f"{job.env} {spec.setup} {spec.run}" for word in _OTHER_WAYS):
        return
    for step, reach in reading.reaches:
        if name := min({"horovod", "mpi4py"} & reach.imports.keys(), default=None):
            cause = f"it imports {name}, and its tasks {'would' if is_certain else 'may'} each get an MPI world of one."
            is_its_only_way = not reach.says(r"init_process_group|MASTER_ADDR|deepspeed|accelerate")
            yield reading.finding(step, "mpi-world", is_certain and is_its_only_way, cause, "Add `mpi: true`.")
