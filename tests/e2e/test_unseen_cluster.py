"""From a cluster with no profile and a script that works there to a finished run, with no file edited."""

import os

from tests.support.lab import SIF, run

SCRIPT = f"""#!/bin/bash -l
#SBATCH --job-name=hello --nodes=2 --ntasks-per-node=1
#SBATCH --gres=gpu:v100:1 --cpus-per-task=2 --time=5:00
module load singularity
export GREETING="hello there"
srun singularity exec --nv {SIF} sh -c 'echo "$GREETING from $(hostname), in $SLURM_JOB_PARTITION"'
"""


def test_discover_import_up_submit_logs(project, folder):
    project.write("hello.sh", SCRIPT)
    project.gpuyard("discover", "gpuyard-lab", "--out", "lab.yaml")
    project.stack_file.write_text(project.gpuyard("import", "hello.sh", "--site", "lab.yaml", "--dir", folder).stdout)
    project.up()
    project.submit("hello")
    log = project.gpuyard("logs", "-f", "hello").stdout
    assert {f"hello there from {node}, in gp1d" for node in ("gn1", "gn2")} <= set(log.splitlines())
    project.run_once("hello", "succeeded")


def test_init_discovers_a_host_and_its_first_job_runs(tmp_path, folder):
    env = {key: value for key, value in os.environ.items() if key != "PULUMI_BACKEND_URL"}
    run("gpuyard", "init", "--ssh", "gpuyard-lab", "--discover", "--dir", folder, cwd=tmp_path, env=env)
    assert "gp1d" in (tmp_path / "sites/gpuyard-lab.yaml").read_text()
    steps = "pulumi up --yes --skip-preview && gpuyard submit hello && gpuyard logs -f hello"
    assert "Hello from gn" in run("sh", "-c", steps, cwd=tmp_path, env=env).stdout
