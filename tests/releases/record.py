"""python -m tests.releases.record NAME: deploys project/ on the lab, and keeps all that it stored."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import packages
from tests.support.hosts import copy_to
from tests.support.lab import admin, run, ssh
from tests.support.podman_hosts import HOSTS
from tests.support.project import Project

HERE = Path(__file__).parent
THERE = "/work/alice/release"


def put_an_image_with_pip(work):
    packages.wheel(work / "upload/hpc/index", "kept")
    packages.image_with_pip(work / "root", [], f"{THERE}/hpc/index")
    run("apptainer", "build", work / "upload/pip.sif", work / "root")
    ssh(f"mkdir {THERE}")
    copy_to(work / "upload", THERE)


def state_of(project):
    """Without the paths of this machine that Pulumi notes on the stack's own resource."""
    state = json.loads(project.pulumi("stack", "export").stdout)
    for resource in state["deployment"]["resources"]:
        for key in ("sourcePosition", "stackTrace"):
            resource.pop(key, None)
    return json.dumps(state, indent=1) + "\n"


def record(target, work):
    put_an_image_with_pip(work)
    project = Project(work / "project", "kept")
    salt = project.stack_file.read_text()
    shutil.copytree(HERE / "project", project.folder, dirs_exist_ok=True)
    project.stack_file.write_text(salt + project.stack_file.read_text())
    project.set_secret("HF_TOKEN", "a secret of the release")
    project.set_secret("REGISTRY_PASSWORD", os.environ["LAB_REGISTRY_PASSWORD"])
    try:
        project.up()
        project.run_once("hello", "succeeded")
        assert project.up().steps == []
        left_out = shutil.ignore_patterns(".state", "__pycache__")
        shutil.copytree(project.folder, target / "project", ignore=left_out)
        (target / "state.json").write_text(state_of(project))
        with (target / "cluster.tar.gz").open("wb") as archive:
            pack = f"tar -czf - -C {THERE} --exclude=index --exclude='[aA]ctivate*' hpc pbs"
            subprocess.run(["ssh", "-F", os.environ["GPUYARD_SSH_CONFIG"], "login", pack], stdout=archive, check=True)
    finally:
        project.destroy()
        admin("-n", "student", "delete", "jobs,pvc,configmaps", "--selector=app.kubernetes.io/managed-by=gpuyard")
        for host in ("login", *HOSTS):
            ssh(f"chmod -R u+w {THERE} || true; rm -rf {THERE}", host)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(HERE / sys.argv[1], Path(folder))
