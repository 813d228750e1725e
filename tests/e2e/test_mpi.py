"""Real MPI over two nodes: Debian's MPICH and Open MPI, on a Slurm that has no default for MPI, and on PBS."""

import json

import pytest

from tests.support.lab import REPOSITORY, ssh
from tests.support.pbs import cluster_keys
from tests.support.podman_hosts import own_corner
from tests.support.project import Project

MPICH, OPEN_MPI, IMAGE = "libmpich.so.12", "libmpi.so.40", "/opt/images/mpi.sif"
# The lab's nodes have one kernel, so their processes would take each other for neighbours.
ENV = {"UCX_TLS": "tcp", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_mpi_yield_when_idle": 1}
JOB = {"nodes": 2, "gpus": 2, "cpus": 2, "memory": "1GB", "time": "2m", "mpi": True, "code": "src", "env": ENV}
ANSWERS = [f"rank {n} is {n} on gn{n // 2 + 1}, sum 1111" for n in range(4)]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_corner() as (_, there):
        project = Project(tmp_path_factory.mktemp("mpi") / "project")
        project.write("src/sum.py", (REPOSITORY / "tests/support/all_reduce.py").read_text())
        project.write("src/horovod_job.py", "import horovod.torch as hvd\nhvd.init()\n")
        for name in ("mpich", "openmpi"):
            ssh(
                f"mkdir -p {there}/{name}; printf '#!/bin/sh\\nexec mpirun.{name} \"$@\"' >{there}/{name}/mpirun; chmod +x {there}/{name}/mpirun"
            )
        slurm = {"kind": "slurm", "ssh": "gpuyard-lab", "dir": f"{there}/slurm", "modules": "singularity"}
        project.dir, job = there, JOB | {"cluster": ["slurm", "pbs"], "run": "python3 sum.py"}
        project.declare(clusters={"slurm": slurm, "pbs": cluster_keys(f"{there}/pbs")}, jobs={"sum": job})
        project.up()
        yield project
        ssh(f"rm -rf {there}", check=False)


def ran(stack, cluster, library, *settings):
    launcher = f"setup=PATH={stack.dir}/{'mpich' if library == MPICH else 'openmpi'}:$PATH"
    words = (f"--set={each}" for each in (launcher, *settings))
    return stack.gpuyard("run", "sum", f"--cluster={cluster}", *words, "--", library, check=False)


@pytest.mark.parametrize(
    ("cluster", "library", "settings"),
    [
        ("slurm", MPICH, [f"image={IMAGE}", "clean_env=true"]),
        ("slurm", OPEN_MPI, []),
        ("slurm", MPICH, ["mpi=mpirun"]),
        pytest.param("slurm", OPEN_MPI, ["mpi=mpirun"], marks=pytest.mark.slow),
        ("pbs", MPICH, [f"image={IMAGE}"]),
        ("pbs", OPEN_MPI, []),
    ],
)
def test_an_all_reduce_over_two_nodes(stack, cluster, library, settings):
    done = ran(stack, cluster, library, *settings)
    assert (sorted(line for line in done.stdout.splitlines() if line.startswith("rank")), done.returncode) == (
        ANSWERS,
        0,
    ), done.said


def test_a_world_of_one_is_stopped_before_the_command(stack):
    done = ran(stack, "slurm", MPICH, f"image={IMAGE}", "mpi=default")
    assert (done.returncode, "rank" in done.stdout, "default: a world of 1" in done.stdout) == (1, False, True), (
        done.said
    )
    assert "each task would have worked alone" in done.stderr


def test_a_program_that_needs_mpi_and_does_not_ask_is_not_submitted(stack):
    keys = {"mpi": False, "launch": "per-gpu", "run": "python3 horovod_job.py"}
    stack.config["jobs"]["sum"] |= keys
    stack.save()
    assert "[mpi-world]" in stack.gpuyard("check").said
    stack.up()
    for cluster in ("slurm", "pbs"):
        found = json.loads(stack.gpuyard("preflight", "sum", f"--cluster={cluster}", "--json", check=False).stdout)[
            "findings"
        ]
        assert ("mpi-world", "error") in [(each["rule"], each["severity"]) for each in found]


def test_discover_reads_the_flavours_and_the_largest_array(stack):
    said = stack.gpuyard("discover", "gpuyard-lab").stdout
    assert ("mpi: [cray_shasta, pmix, pmi2, mpirun]" in said, "max_array: 1001" in said) == (True, True), said
