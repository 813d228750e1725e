"""`gpuyard run` with a large folder of code, a script, a budget, and things that `up` never made."""

import json

import pytest

from tests.support.hosts import own_folder
from tests.support.lab import SIF, ssh
from tests.support.project import Project

SCRIPT = '#!/bin/bash\n#SBATCH --time=5 --mem=100M\nprintf "[%s]" "$@"\n'
JOB = {"time": "5m", "memory": "100MB"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_folder() as top:
        project = Project(tmp_path_factory.mktemp("large") / "project")
        for n in range(2001):
            project.write(f"src/part{n // 100}/{n}.txt", "as sent")
        project.write("job.sh", SCRIPT)
        jobs = {
            "large": JOB
            | {
                "code": "src",
                "run": "cat version; echo changed >part0/0.txt || true; cat part0/0.txt; [ -x part0/1.txt ]",
            },
            "script": {"script": "job.sh", "args": ["own"]},
            "held": JOB | {"gpus": 1, "time": "1h", "run": "true", "directives": {"hold": True}},
        }
        cluster = {"kind": "slurm", "ssh": "gpuyard-lab", "dir": top, "modules": "singularity"}
        price = {"charging": {"unit": "SU", "per_gpu_hour": 10}, "budget": 25, "budget_period": "30d"}
        project.declare(clusters={"hpc": cluster | price}, jobs=jobs)
        project.write("src/version", "one ")
        project.up()
        project.top = top
        yield project


def test_versions_of_large_code_share_files_that_no_job_can_write_to(stack):
    stack.write("src/version", "two ")
    done = stack.gpuyard("run", "large", check=False)
    assert (done.returncode, "Permission denied" in done.stdout, "two as sent" in done.stdout) == (1, True, True)
    stack.write("src/part0/1.txt", "as sent").chmod(0o755)
    stack.gpuyard("run", "large")
    facts = ssh(f"cd {stack.top}; stat -c '%h %a' code/*/part0/[01].txt").split("\n")
    assert facts[:2] == ["3 444", "2 444"], "The file that became a program has a copy of its own."
    stack.up()
    assert (stack.preview().steps, ssh(f"ls {stack.top}/code | wc -l")) == ([], "1\n")


def test_an_altered_file_of_a_shared_snapshot_is_noticed_and_not_passed_on(stack):
    earlier = stack.gpuyard("run", "large", "--detach").stdout.strip()
    stack.run_once("large", "succeeded", "failed")
    ssh(f"cd {stack.top}/code/*/part0; chmod u+w 0.txt; echo altered >0.txt; chmod u-w 0.txt")
    assert "its code, or a file of it, is gone" in stack.gpuyard("rerun", f"large@{earlier}", check=False).stderr
    assert "as sent" in stack.gpuyard("run", "large", check=False).stdout


def test_arguments_reach_a_script(stack):
    assert stack.gpuyard("run", "script", "--", "a b", "$c").stdout == "[a b][$c]"
    assert stack.gpuyard("rerun", "script").stdout == "[a b][$c]"


def test_an_image_that_up_never_made_and_one_that_is_gone(stack):
    ssh(f"cp {SIF} {stack.top}/own.sif")
    settings = ["--set=directives=", "--set=gpus=0", "--set=run=echo $SINGULARITY_NAME"]
    assert stack.gpuyard("run", "held", *settings, f"--set=image={stack.top}/own.sif").stdout == "own.sif\n"
    digest = json.loads(stack.gpuyard("show", "held", "--json").stdout)["image"]["digest"]
    assert digest == "sha256:" + ssh(f"sha256sum {SIF}; rm {stack.top}/own.sif").split()[0]
    assert f"its image ({stack.top}/own.sif) is gone" in stack.gpuyard("rerun", "held", check=False).stderr
    done = stack.gpuyard("run", "held", *settings[:2], "--set=modules=singularity", "--set=run=true")
    assert "Making envs/" in done.stderr


def test_a_budget_counts_live_runs_and_submit_warns_of_a_shared_folder(stack):
    first = stack.gpuyard("submit", "held")
    second = stack.gpuyard("submit", "held")
    assert (first.stderr, f"held@{first.stdout.strip()} is queued, and writes to the same folder" in second.stderr) == (
        "",
        True,
    )
    said = stack.gpuyard("run", "held", "--detach", check=False).stderr
    assert "may cost 10.00 SU. Of the budget of 25.00 SU, 20.00 SU is spent or held" in said
    stack.gpuyard("cancel", "held", "--all")
    stack.gpuyard("run", "held", "--detach")
    stack.gpuyard("cancel", "held")
