"""Jobs with no container and no scheduler: on this machine, and on the lab's two SSH hosts."""

import re
from pathlib import Path

import pytest
import requests

from tests.support.lab import eventually, run, ssh
from tests.support.podman_hosts import own_corner
from tests.support.project import Project
from tests.support.restoring import restoring_stack_file

HOLD = 'echo "$(uname -n) sees $CUDA_VISIBLE_DEVICES."; setsid sleep 500 & echo $! >stray; exec sleep 500'
JOBS = {
    "first": {"gpus": 2, "run": HOLD},
    "second": {"gpus": 1, "run": HOLD},
    "third": {"gpus": 2, "run": 'echo "$(uname -n) sees $CUDA_VISIBLE_DEVICES."'},
    "grid": {
        "gpus": 1,
        "sweep": {"NOTE": ["it's $a", "b"]},
        "run": 'echo "$NOTE|$CUDA_VISIBLE_DEVICES" >seen; sleep 2',
    },
    "later": {
        "after": "grid",
        "secrets": "TOKEN",
        "setup": "export A=1",
        "run": 'cat ../grid/*/seen; echo "$TOKEN$A[$CUDA_VISIBLE_DEVICES]"',
    },
    "overruns": {"time": "2s", "run": "sleep 500"},
    "plain": {"launch": "plain", "run": 'echo "${WORLD_SIZE-unset} ${MASTER_ADDR-unset}"'},
    "packages": {"venv": "six==1.16.0", "code": "src", "run": "main.py"},
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_corner() as (_, folder):
        project = Project(tmp_path_factory.mktemp("workstations") / "project")
        project.env |= {"TOKEN": "hush", "HOME": str(tmp_path_factory.mktemp("home"))}
        project.write("src/main.py", "import six; print(six.__version__)")
        hosts = [{"ssh": "node1", "gpus": [4, 5]}, {"ssh": "node2", "gpus": 2, "address": "10.77.0.22"}]
        ranks = {
            "cluster": "office",
            "nodes": 2,
            "gpus": 2,
            "launch": "per-gpu",
            "run": 'echo "rank $RANK of $WORLD_SIZE"',
        }
        project.declare(
            clusters={
                "here": {"kind": "local", "hosts": {"ssh": "local", "gpus": 2}},
                "office": {"kind": "ssh", "hosts": hosts, "dir": folder},
            },
            jobs={name: {"cluster": ["here", "office"]} | keys for name, keys in JOBS.items()} | {"ranks": ranks},
        )
        project.up()
        project.dir = folder
        yield project
        for run_ in project.runs():
            if run_["state"] in ("queued", "running"):
                project.gpuyard("cancel", run_["name"], "--cluster", run_["cluster"])


@pytest.fixture(params=["here", "office"])
def on(request):
    return ("--cluster", request.param)


def log(stack, name, *options):
    return stack.gpuyard("logs", name, *options).stdout


def test_every_script_passes_shellcheck_and_doctor_is_content(stack, tmp_path):
    stack.gpuyard("render", "--out", tmp_path)
    run("shellcheck", *(tmp_path / f"office/{name}.sh" for name in ("grid", "packages", "ranks")))
    assert stack.preview().steps == []
    assert "office/node2" in stack.gpuyard("doctor").stdout


def test_sweeps_after_time_secrets_and_an_environment(stack, on):
    done = stack.gpuyard("submit", "--wait", "grid", "later", "overruns", "plain", "packages", *on, check=False)
    assert "overruns@1 failed (it reached its time limit)" in done.stderr
    *points, last = log(stack, "later", *on).splitlines()
    notes, gpus = zip(*(point.split("|") for point in points), strict=True)
    assert (sorted(notes), sorted(gpus), last) == (
        ["b", "it's $a"],
        ["0", "1"] if "here" in on else ["4", "5"],
        "hush1[]",
    )
    assert (log(stack, "plain", *on), log(stack, "packages", *on)) == ("unset unset\n", "1.16.0\n")
    assert stack.gpuyard("exec", "packages", *on, "--", "main.py").stdout == "1.16.0\n"


def test_ranks_on_two_hosts(stack):
    stack.gpuyard("submit", "--wait", "ranks")
    assert sorted(re.findall("rank .*", log(stack, "ranks"))) == [f"rank {rank} of 4" for rank in range(4)]


def test_a_run_outlives_its_terminal_waits_for_gpus_and_ends_whole(stack):
    here = ("--cluster", "here")
    with stack.on_a_terminal("submit", "--wait", "first", *here) as screen:
        screen.expect("running")
    stack.submit("third", *here)
    eventually(lambda: "held by first" in (stack.runs("third", *here)[0]["reason"] or ""))
    assert stack.gpuyard("exec", "first", *here, "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES").stdout == "0,1\n"
    stray = Path("/proc", Path(stack.env["HOME"], "gpuyard/results/first/stray").read_text().strip(), "environ")
    assert stray.read_bytes()
    stack.gpuyard("cancel", "first", *here)
    assert log(stack, "third", "-f", *here).endswith(" sees 0,1.\n")
    assert run("cat", stray, check=False).stdout == ""
    assert stack.runs("first", *here)[0]["state"] == "cancelled"


def test_a_run_takes_any_host_with_free_gpus(stack):
    office = ("--cluster", "office")
    stack.submit("first", "second", *office)
    eventually(
        lambda: (
            (log(stack, "first", *office), log(stack, "second", *office)) == ("node1 sees 4,5.\n", "node2 sees 0.\n")
        )
    )
    assert stack.gpuyard("exec", "second", *office, "--", "uname", "-n").stdout == "node2\n"
    stack.gpuyard("fetch", "second", *office)
    assert (stack.folder / "results/second/stray").read_text() == ssh(f"cat {stack.dir}/results/second/stray", "node2")
    for name in ("first", "second"):
        stack.gpuyard("cancel", name, *office)
    eventually(lambda: [found["state"] for found in stack.runs("first", "second", *office)] == ["cancelled"] * 2)


def test_where_there_is_no_gpu_it_says_so(stack):
    with restoring_stack_file(stack):
        stack.declare(clusters={"here": {"kind": "local"}}, jobs={"first": JOBS["first"]})
        said = " ".join(stack.preview(fails=True).said.split())
        assert (
            f"yaml:{stack.line_of('gpus: 2')}: error [host-gpus] A workload asks for a GPU, and `nvidia-smi` shows none"
            in said
        )


@pytest.mark.slow
def test_a_notebook_opens_and_stops(project, tmp_path):
    project.declare(
        clusters={"here": {"kind": "local", "dir": str(tmp_path / "yard")}}, notebooks={"lab": {"venv": "jupyterlab"}}
    )
    project.up()
    with project.in_background("open", "lab") as opened:
        url = opened.stdout.readline().strip()
        assert requests.get(url.replace("lab?", "api/kernels?")).json() == []
        assert requests.get(url.partition("lab?")[0] + "api/kernels").status_code == 403
    project.gpuyard("stop", "lab")
    assert project.run_once("lab", "stopped", "cancelled", "failed")["state"] == "stopped"
