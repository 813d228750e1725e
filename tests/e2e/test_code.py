"""`code:` on shared storage, and what stays there for whom."""

import json

import pytest

from tests.support.lab import SIF, ssh

TRAIN = """import os, pathlib
checkpoint = pathlib.Path(os.environ["OUTPUT_DIR"], "checkpoint")
print("version {}", "resumes" if checkpoint.exists() else "begins", os.environ["HF_TOKEN"] == "marker")
checkpoint.touch()
open("written-by-a-job", "w").close()
"""
JOB = {"image": SIF, "gpus": 1, "time": "5m", "code": "src", "run": "python3 train.py", "secrets": "HF_TOKEN"}


def snapshots(folder):
    """The files of each, in the order of their number."""
    listing = ssh(
        f"cd {folder}/code; for s in *; do (cd $s; find . ! -type d ! -name '.gpuyard-*' | cut -c3- | sort | paste -s); done"
    )
    return sorted((line.split("\t") for line in listing.splitlines()), key=len)


@pytest.mark.slow
def test_a_waiting_job_runs_the_code_it_was_submitted_with_and_the_next_finds_its_checkpoint(project, hpc, folder):
    project.env["HF_TOKEN"] = "marker"
    project.write("src/train.py", TRAIN.format(1))
    project.write("src/.gitignore", "*.log\ndata/\n!keep.log\n")
    for name in ("a.log", "keep.log", "data/big", "lib/it's é.py"):
        project.write(f"src/{name}", name)
    project.write("src/run.sh", "true").chmod(0o755)
    (project.folder / "src/link").symlink_to("train.py")
    sent = [".gitignore", "keep.log", "lib/it's é.py", "link", "run.sh", "train.py"]
    project.declare(clusters={"hpc": hpc}, jobs={"train": JOB | {"directives": {"hold": True}}})
    project.up()
    assert snapshots(folder) == [sent]
    waiting = project.submit("train")

    project.write("src/train.py", TRAIN.format(2))
    assert "`gpuyard sync train` is enough" in project.gpuyard("submit", "train", check=False).said
    assert project.gpuyard("sync").stdout == "train: sent 1 file.\n"
    assert project.gpuyard("sync").stdout == "train: up to date.\n"
    project.write("src/train.py", TRAIN.format(3))
    project.declare(jobs={"train": JOB})
    project.up()
    assert snapshots(folder) == [sent, sent]
    assert ssh(f"find {folder}/code -type f -perm -u+x -printf '%f\\n'") == "run.sh\nrun.sh\n"
    report = json.loads(project.gpuyard("clean", "--json").stdout)
    assert (report["removed"], len(report["held"])) == ([], 1)

    ssh(f"scontrol release {waiting}")
    assert project.gpuyard("logs", "-f", "train").stdout == "version 1 begins True\n"
    project.gpuyard("submit", "--wait", "train")
    assert project.gpuyard("logs", "train").stdout == "version 3 resumes True\n"
    assert project.gpuyard("clean").stdout.startswith("Removed hpc:code/src-")
    assert snapshots(folder) == [["written-by-a-job"], [*sent, "written-by-a-job"]]
    assert project.preview().steps == []

    ssh(f"cd {folder}/code; echo '# mine' | tee -a */train.py; rm */run.sh")
    assert "was changed on gpuyard-lab. That version is kept as" in project.up().said
    assert ssh(f"cd {folder}/code; tail -qn1 */train.py.edited-*; cat */run.sh") == "# mine\ntrue"


def test_a_job_that_waits_through_a_destroy_still_runs(project, hpc, folder):
    project.env["HF_TOKEN"] = "marker"
    project.write("src/train.py", TRAIN.format(1))
    project.declare(clusters={"hpc": hpc}, jobs={"train": JOB | {"directives": {"hold": True}}})
    project.up()
    waiting = project.submit("train")
    assert "stays while a job may need it" in project.destroy().said
    ssh(f"scontrol release {waiting}")
    assert project.gpuyard("logs", "-f", "train").stdout == "version 1 begins True\n"
    project.declare(jobs={})
    project.gpuyard("clean")
    assert (snapshots(folder), ssh(f"ls {folder}/secrets")) == ([["written-by-a-job"]], "")


@pytest.mark.slow
def test_on_change_submits_once_for_each_change_and_preview_says_so(project, hpc):
    job = {"image": SIF, "gpus": 1, "time": "5m", "submit": "on-change", "run": "echo one"}
    jobs = {"prepare": job, "train": job | {"after": "prepare"}}
    project.declare(clusters={"hpc": hpc}, jobs=jobs)
    assert "`up` will submit `train`, which spends allocation" in project.preview().said
    assert project.runs() == []
    project.up()
    assert project.up().steps == []
    assert {run["name"]: run["id"] for run in project.runs("--all")} == project.outputs()["runs"]
    project.declare(jobs=jobs | {"prepare": job | {"run": "echo two"}})
    project.up()
    project.run_once("train", "succeeded")
    assert [run["name"] for run in project.runs("--all")] == ["prepare", "train"] * 2
