"""What jobs do on Podman hosts, beyond the contract of all kinds."""

import os
import re
from pathlib import Path

import pytest

from tests.support.lab import eventually, run, ssh
from tests.support.podman_hosts import IMAGE, containers, own_corner
from tests.support.project import Project

GPUS = "echo /dev/nvidia?"
JOBS = {
    "grid": {
        "gpus": 1,
        "sweep": {"NOTE": ["it's $a", "b"]},
        "array": 2,
        "run": f'echo "$NOTE|$ARRAY_INDEX|$({GPUS} | wc -w)" >seen; [ "$NOTE$ARRAY_INDEX" != b1 ]',
    },
    "greedy": {"gpus": 2, "run": f"{GPUS}; exec sleep 500"},
    "patient": {"gpus": 1, "code": "src", "run": "main.py", "hosts": "node1"},
    "roams": {"gpus": 1, "run": GPUS},
    "overruns": {"time": "2s", "run": "exec sleep 500"},
    "around": {
        "setup": "export FROM_SETUP=$(uname -n)",
        "teardown": 'echo after >>"$OUTPUT_DIR/order"',
        "run": 'echo "$FROM_SETUP $LATE" >order',
        "env": {"LATE": "${NNODES} node"},
        "submit": "on-change",
    },
    "entry": {"image": "entry", "args": ["import sys; print(sys.argv[1:])", "a b", "$(id)"]},
    "streamed": {"image": "streamed", "nodes": 2, "run": "cat /built"},
    "lost": {"nodes": 2, "run": "echo asleep; exec sleep 500"},
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_corner() as (owner, folder):
        project = Project(tmp_path_factory.mktemp("podman") / "project")
        project.owner, project.dir = owner, folder
        project.write("src/main.py", "print('version 1')")
        project.write("entry/Containerfile", f'FROM {IMAGE}\nENTRYPOINT ["python3", "-c"]\n')
        streamed = {"from": IMAGE, "commands": ["cat /proc/sys/kernel/random/uuid >/built"], "build_on": "node1"}
        key = str(Path(os.environ["GPUYARD_SSH_CONFIG"]).with_name("alice"))
        first = {"ssh": "node1", "gpus": [6, 7]}
        second = {"name": "two", "ssh": "127.0.0.1", "user": "alice", "port": 2224, "key": key, "address": "10.77.0.22"}
        project.declare(
            owner=owner,
            clusters={"office": {"kind": "podman", "hosts": [first, second], "dir": folder}},
            images={"entry": {"context": "entry"}, "streamed": streamed},
            jobs={name: {"image": IMAGE} | keys for name, keys in JOBS.items()},
        )
        project.up()
        assert key not in project.pulumi("stack", "export").stdout
        yield project


def test_every_script_passes_shellcheck_and_a_second_up_changes_nothing(stack, tmp_path):
    stack.gpuyard("render", "--out", tmp_path)
    run("shellcheck", *tmp_path.glob("office/*.sh"))
    assert stack.preview().steps == []


def test_on_change_runs_with_setup_and_teardown_on_the_host(stack):
    assert stack.run_once("around", "succeeded", "failed")["id"] == stack.outputs()["runs"]["around"]
    assert ssh(f"cat {stack.dir}/results/around/order", "node1") == "node1 1 node\nafter\n"


@pytest.mark.parametrize(("was_launched", "new_runs"), [(True, 0), pytest.param(False, 1, marks=pytest.mark.slow)])
def test_a_run_is_started_once_if_up_is_killed_as_it_submits(stack, was_launched, new_runs):
    before = stack.runs("around", "--all")
    runs, last = f"{stack.dir}/.gpuyard/runs/around", before[-1]["id"]
    # As the kill leaves it: the marker is not final, and the state has no run.
    ssh(f"sed -i 's/ .*/ {last if was_launched else 99} starting/' {runs}/version", "node1")
    (urn,) = re.findall(r'"urn": "([^"]*:Run::around@office)"', stack.pulumi("stack", "export").stdout)
    stack.pulumi("state", "delete", "--yes", urn)
    stack.up()
    after = stack.runs("around", "--all")
    assert (len(after) - len(before), stack.outputs()["runs"]["around"]) == (new_runs, after[-1]["id"])


def test_a_run_that_a_failed_submission_took_back_is_started_again(stack):
    # A note that can't be written fails the submission after the script has started.
    ssh(f"mkdir -p -m 500 {stack.dir}/.gpuyard/runs/retried/1@submitted", "node1")
    stack.config["jobs"]["retried"] = {"image": IMAGE, "run": "exec sleep 500", "submit": "on-change"}
    stack.save()
    assert "on node1 can't be written" in stack.up(fails=True).said
    ssh(f"rmdir {stack.dir}/.gpuyard/runs/retried/1@submitted", "node1")
    stack.run_once("retried", "cancelled")
    stack.up()
    assert stack.run_once("retried", "running", "cancelled")["id"] == "2"
    stack.gpuyard("cancel", "retried")
    stack.run_once("retried", "cancelled")


def test_an_image_is_built_on_its_host_or_once_and_streamed(stack):
    stack.gpuyard("submit", "--wait", "entry", "streamed")
    assert stack.gpuyard("logs", "entry").stdout == "['a b', '$(id)']\n"
    first, second = (line for line in stack.gpuyard("logs", "streamed").stdout.splitlines() if "==>" not in line)
    assert (first, len(first)) == (second, 36)


def test_points_share_the_hosts_gpus(stack):
    done = stack.gpuyard("submit", "--wait", "grid", "overruns", check=False)
    assert "failed (exit status 1; 3 of 4 points succeeded)" in done.stderr
    assert "overruns@1 failed (it reached its time limit)" in done.stderr
    stack.gpuyard("fetch", "grid")
    seen = sorted(path.read_text() for path in (stack.folder / "results/grid").glob("*/*/seen"))
    assert seen == [f"{note}|{index}|1\n" for note in ("b", "it's $a") for index in (0, 1)]


def test_a_run_waits_for_gpus_and_keeps_the_code_it_was_submitted_with(stack):
    stack.submit("greedy")
    eventually(lambda: stack.gpuyard("logs", "greedy").stdout == "/dev/nvidia6 /dev/nvidia7\n")
    stack.submit("patient")
    eventually(
        lambda: stack.runs("patient")[0]["reason"] == f"waiting for GPUs on node1, held by {stack.owner}-greedy-0"
    )
    stack.submit("roams")
    assert "| nodes: two |" in stack.gpuyard("logs", "-f", "roams").stderr, "It takes the host that has GPUs free."
    stack.write("src/main.py", "print('version 2')")
    assert stack.gpuyard("sync").stdout == "patient: sent 1 file.\n"
    assert "Kept office/node1:code/src-" in stack.gpuyard("clean").stdout
    assert stack.gpuyard("exec", "greedy", "--", "sh", "-c", GPUS).stdout == "/dev/nvidia6 /dev/nvidia7\n"
    stack.gpuyard("cancel", "greedy")
    assert stack.gpuyard("logs", "-f", "patient").stdout == "version 1\n"
    assert stack.gpuyard("exec", "patient", "--", "main.py").stdout == "version 2\n"
    with stack.on_a_terminal("shell", "patient") as screen:
        screen.expect("# $")
        screen.type("ls; exit 5")
        screen.expect("main.py")
        assert screen.status() == 5
    assert "Removed office/node1:code/src-" in stack.gpuyard("clean").stdout
    assert containers(stack.owner) == []


def test_a_container_that_is_killed_on_one_host_ends_the_other(stack):
    stack.submit("lost")
    eventually(lambda: stack.gpuyard("logs", "lost").stdout.count("asleep") == 2)
    assert (
        stack.gpuyard("exec", "lost", "--node", "1", "--", "sh", "-c", "echo $NODE_RANK $MASTER_ADDR").stdout
        == "1 node1\n"
    )
    ssh(f"podman kill {stack.owner}-lost-1", "node2")
    assert stack.run_once("lost", "failed")["reason"] == "node 1 (two) failed with status 137"
    assert containers(stack.owner) == []


def test_destroy_leaves_logs_and_results_and_no_image(stack):
    stack.destroy()
    assert ssh(f"ls {stack.dir}; podman images -q localhost/gpuyard/streamed", "node1").split() == [
        "logs",
        "records",
        "results",
    ]
