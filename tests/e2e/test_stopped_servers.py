"""The lab's own Slurm controller and registry, stopped. Nothing else can use the lab meanwhile."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.lab import BASE_IMAGE, REPOSITORY, SIF, eventually, run, ssh, tags
from tests.support.logins import own_login, slurm_conf

pytestmark = pytest.mark.alone
LAB = REPOSITORY / "tests/lab/lab"


@contextmanager
def stopped(host, pid_file, start):
    pid = run(LAB, "enter", host, "cat", pid_file).stdout.strip()
    run(LAB, "enter", host, "sh", "-c", f"kill {pid}")
    try:
        eventually(lambda: run(LAB, "enter", host, "test", "-d", f"/proc/{pid}", check=False).returncode)
        yield
    finally:
        run(LAB, *start)


def test_up_says_which_server_is_stopped_and_the_next_one_converges(
    project, hpc, folder, lab_registry, unique, tmp_path
):
    def queued():
        return [line.split()[0] for line in ssh("squeue -h -o '%i %Z'").splitlines() if line.endswith(folder)]

    def version(number):
        project.write("src/version", str(number))
        project.write("app/Containerfile", f"FROM {BASE_IMAGE}\nLABEL version={number}\n")

    job = {"image": SIF, "gpus": 1, "time": "5m", "code": "src", "run": "cat version", "submit": "on-change"}
    project.declare(
        clusters={"hpc": hpc | {"ssh": "relayed", "directives": {"hold": True}}},
        registries={"lab": lab_registry},
        images={"app": {"context": "app", "registry": "lab"}},
        jobs={"train": job},
    )
    controller = stopped("login", "/run/slurmctld.pid", ("enter", "login", "slurmctld"))
    registry = stopped("lab-node", Path(os.environ["LAB_K8S_DIR"], "node/pid/registry"), ("up",))
    with own_login(tmp_path, slurm_conf("$a MessageTimeout=2")) as project.env["GPUYARD_SSH_CONFIG"]:
        version(1)
        project.up()
        (first,) = queued()
        version(2)
        with registry:
            outcome = project.up(fails=True)
        assert ("The registry localhost:5000 does not answer" in outcome.said, outcome.steps) == (True, [])
        with controller:
            assert "The scheduler on relayed does not answer" in project.up("--continue-on-error", fails=True).said
        eventually(lambda: ssh("squeue >/dev/null && echo back", check=False))
        project.up()
        runs = queued()
        assert (len(runs), len(tags(f"{unique}/app"))) == (2, 2)
        ssh(f"scontrol release {' '.join(runs)}")
        logs = {job_id: project.gpuyard("logs", "-f", f"train@{job_id}").stdout for job_id in runs}
    assert (logs.pop(first), *logs.values()) == ("1", "2")
