"""A script and what it is imported as, both handed to the real sbatch."""

import re
import secrets
import sys
from pathlib import Path

import pytest

from tests.support.lab import SIF, eventually, run, ssh

GPUYARD = Path(sys.executable).with_name("gpuyard")
SCRIPT = f"""#!/bin/bash -l
#SBATCH -J compared -N2 --tasks-per-node=2   ## two for each node
#SBATCH --gres=gpu:v100:2 -c 2 --mem-per-cpu=100
#SBATCH -p gtest --time 4:00 -A mst000000 --array=7
##SBATCH --mem=1T
module load singularity
export VERSION=20.10 WORDS="it's  two"
BOX="singularity exec --nv -B data:/data:ro {SIF}"
mkdir -p data && echo "from the host" >data/file
label=$(basename "$PWD")
srun $BOX sh -c 'echo "seen $SLURM_PROCID $(pwd) $VERSION $WORDS $(cat /data/file) $*"' sh \\
    "$label" $SLURM_ARRAY_TASK_ID
echo "seen the end, after $?"
"""
COMPARED = (
    "JobName",
    "Account",
    "Partition",
    "TimeLimit",
    "NumNodes",
    "NumCPUs",
    "NumTasks",
    "CPUs/Task",
    "TRES",
    "TresPerNode",
)


@pytest.fixture
def folder():
    path = f"/work/alice/t{secrets.token_hex(4)}"
    ssh(f"mkdir -p {path}/yard/logs")
    yield path
    ssh(f"rm -rf {path}")


def test_slurm_gives_both_the_same_and_they_print_the_same(folder, tmp_path):
    (tmp_path / "job.sh").write_text(SCRIPT)
    options = ("--ssh", "gpuyard-lab", "--dir", f"{folder}/yard", "--workdir", folder)
    (tmp_path / "stack.yaml").write_text(run(GPUYARD, "import", "job.sh", *options, cwd=tmp_path).stdout)
    run(GPUYARD, "render", "stack.yaml", "--out", "out", cwd=tmp_path)
    scripts = {"original": SCRIPT, "imported": (tmp_path / "out/slurm/compared.sh").read_text()}

    submit = "".join(
        f"sbatch --parsable -o {name}.log >{name}.id <<'JOB'\n{text}\nJOB\n" for name, text in scripts.items()
    )
    ssh(f"cd {folder}\n{submit}")
    eventually(lambda: not ssh(f"cd {folder}; squeue -h -j $(cat original.id),$(cat imported.id)"), 120)

    def outcome(name):
        known, _, log = ssh(f"cd {folder}; scontrol show job $(cat {name}.id); echo LOG; cat {name}.log").partition(
            "LOG\n"
        )
        fields = dict(re.findall(r"(\S+?)=(\S*)", known))
        assert fields["JobState"] == "COMPLETED", log
        return {key: fields[key] for key in COMPARED}, sorted(re.findall(r"(?m)^seen .*", log))

    request, output = outcome("original")
    assert (request["NumTasks"], request["TimeLimit"], len(output)) == ("4", "00:04:00", 5)
    assert output[3] == f"seen 3 {folder} 20.10 it's  two from the host {Path(folder).name} 7"
    assert outcome("imported") == (request, output)
