"""What each release stored still opens, and an upgrade changes only scripts. See tests/releases."""

import copy
import json
import shutil
import tarfile

import pytest

from gpuyard.kinds import LIFECYCLES
from gpuyard.plan.left_out import targets_for
from gpuyard.start.templating import render
from tests.releases.record import HERE, THERE
from tests.support.hosts import copy_to
from tests.support.lab import run, ssh
from tests.support.project import Project
from tests.support.versions import beyond_scripts

RELEASES = sorted(HERE.glob("format-*"))


def workloads_in(resources):
    """A preview asks the API server about these. They get no pod, since their images are in no registry."""
    for inputs in (resource.get("inputs", {}) for resource in resources):
        if inputs.get("kind") in ("CronJob", "Deployment"):
            yield inputs | {"spec": inputs["spec"] | ({"replicas": 0} if "replicas" in inputs["spec"] else {})}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def kept(request, tmp_path_factory):
    work = tmp_path_factory.mktemp("release")
    project = Project(work / "project", "kept")
    shutil.copytree(request.param / "project", project.folder, dirs_exist_ok=True)
    # Pulumi remembers the selection by the backend's URL, and the release's may not be today's.
    project.pulumi("stack", "select", "kept")
    project.pulumi("stack", "import", "--file", request.param / "state.json")
    with tarfile.open(request.param / "cluster.tar.gz") as archive:
        archive.extractall(work / "cluster", filter="fully_trusted")
    ssh(f"chmod -R u+w {THERE} || true; rm -rf {THERE}; mkdir {THERE}")
    copy_to(work / "cluster", THERE)
    stored = json.loads((request.param / "state.json").read_text())["deployment"]["resources"]
    objects = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(workloads_in(stored))})
    run("kubectl", "apply", "--filename=-", input=objects)
    yield project
    run("kubectl", "delete", "--filename=-", input=objects)
    ssh(f"chmod -R u+w {THERE}; rm -rf {THERE}")


def test_its_stack_files_and_state_preview_with_no_change_but_to_scripts(kept):
    assert beyond_scripts(kept.preview("--refresh=false").steps) == []


def test_its_files_on_a_cluster_are_whole_and_its_own(kept):
    targets = [f"--target={pattern}" for pattern in targets_for(["hpc", "pbs"]) if "Image" not in pattern]
    script = f"{THERE}/pbs/jobs/chunks.sh"
    ssh(f"cp -p {script} {THERE}/unedited; echo '# edited by hand' >>{script}")
    try:
        outcome = kept.preview("--diff", *targets)
    finally:
        ssh(f"mv {THERE}/unedited {script}")
    assert beyond_scripts(outcome.steps) == []
    # Any script may be updated, so only the diff shows that this one was read from the cluster.
    assert ("update", "File", "jobs/chunks.sh@pbs") in outcome.steps
    assert "# edited by hand" in outcome.said


def test_its_runs_have_a_status_and_a_log(kept):
    assert [(run["name"], run["state"]) for run in kept.runs("--cluster", "hpc")] == [("hello", "succeeded")]
    assert kept.gpuyard("logs", "hello").stdout == "hello\n"


def test_its_state_is_found_through_todays_pulumi_yaml_too(kept, tmp_path):
    project = copy.copy(kept)
    project.folder = shutil.copytree(kept.folder, tmp_path / "project")
    project.write("Pulumi.yaml", render("Pulumi.yaml", name="gpuyard"))
    project.pulumi("stack", "select", "kept")
    assert beyond_scripts(project.preview("--refresh=false").steps) == []


def test_the_latest_has_every_type_of_resource():
    stored = json.loads((RELEASES[-1] / "state.json").read_text())["deployment"]["resources"]
    # The lab's Slurm has no podman-hpc.
    assert LIFECYCLES.keys() - {resource["type"] for resource in stored} == {
        "gpuyard:podman:MigratedImage",
    }
