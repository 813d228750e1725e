"""A scheduler and a runtime are each one folder and one line of the registry. docs/adding-a-site.md follows this."""

import json
import re
import shutil
import sys

import pytest

from tests.support.lab import REPOSITORY, run
from tests.support.package_copy import copy_of_the_package
from tests.support.project import Project

LINES = {
    "KINDS": '"background": _batch("schedulers.background.cluster.BackgroundCluster", "schedulers.background.scheduler.Background"),',
    "RUNTIMES": '"bare-metal": RuntimeEntry("runtimes.bare_metal.runtime.Bare"),',
}
JOB = {"time": "5m", "env": {"WHO": "world"}, "run": 'echo "hello $WHO from $(basename "$IMAGE"), at $(nice)"'}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    work = tmp_path_factory.mktemp("extended")
    package = copy_of_the_package(work / "source")
    shutil.copytree(REPOSITORY / "tests/extension", package, dirs_exist_ok=True)
    registry = (package / "kinds.py").read_text()
    for table, line in LINES.items():
        registry = re.sub(rf"(?ms)(^{table} = \{{.*?)^\}}", rf"\1    {line}\n}}", registry, count=1)
    (package / "kinds.py").write_text(registry)
    made = Project(work / "project")
    made.env["PYTHONPATH"] = str(package.parent)
    made.image = str(made.write("image.sif", ""))
    cluster = {
        "kind": "background",
        "runtime": "bare-metal",
        "ssh": "local",
        "dir": str(work / "there"),
        "niceness": 19,
    }
    made.declare(clusters={"here": cluster}, jobs={"hello": JOB | {"image": made.image}})
    return made


def test_they_pass_check_render_doctor_and_the_lint_of_names(project, tmp_path):
    assert "no errors, no warnings" in project.gpuyard("check").stdout
    project.gpuyard("render", "--out", tmp_path)
    assert "#BG tag=gpuyard-" in (tmp_path / "here/hello.sh").read_text()
    run("shellcheck", tmp_path / "here/hello.sh")
    checks = json.loads(project.gpuyard("doctor", "--json").stdout)["checks"]
    found = {check["name"]: check for check in checks if check["subject"] == "cluster here"}
    assert (found["scheduler"]["detail"], found["runtime"]["state"]) == ("background answers", "ok")
    run(sys.executable, REPOSITORY / "tests/lint/kind_names.py", env=project.env)
    assert '"niceness"' in project.gpuyard("schema").stdout


def test_a_job_runs_with_them(project):
    project.up()
    project.gpuyard("submit", "--wait", "hello")
    assert project.gpuyard("logs", "hello").stdout == "hello world from image.sif, at 19\n"


def test_a_key_that_the_kind_does_not_list_is_refused(project, tmp_path):
    config = {
        "gpuyard:clusters": project.config["clusters"] | {"other": {"kind": "slurm", "ssh": "h", "niceness": 1}},
        "gpuyard:jobs": {"hello": JOB | {"cluster": "here", "image": project.image, "nodes": 2, "mounts": "/a:/a"}},
    }
    (tmp_path / "stack.yaml").write_text(json.dumps({"config": config}, indent=1))
    said = project.gpuyard("check", tmp_path / "stack.yaml", check=False).stdout
    assert "`nodes` can't be done on a background cluster" in said
    assert "`niceness` means nothing on a slurm cluster" in said
    assert "the bare runtime has no mounts" in said


def test_the_manual_gives_these_lines_and_names_these_files():
    page = (REPOSITORY / "docs/adding-a-site.md").read_text()
    files = [path for path in (REPOSITORY / "tests/extension").rglob("*.*") if path.suffix in (".py", ".sh")]
    names = {str(path.relative_to(REPOSITORY / "tests/extension")) for path in files if path.name != "__init__.py"}
    assert [text for text in (*LINES.values(), *names) if text not in page] == []
