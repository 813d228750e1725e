"""What became of a run, and where its files are, on every kind of cluster."""

import json
import signal
import subprocess

import pytest

from tests.support.every_kind import KINDS, on_every_kind
from tests.support.lab import eventually, ssh

PATIENT = """
import os, signal, sys, time
heard = []
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
os.makedirs("checkpoints", exist_ok=True)
open("checkpoints/last.pt", "w").write("weights")
open(os.environ["OUTPUT_DIR"] + "/metrics.json", "w").write("{}")
print("unflushed")
while not heard:
    time.sleep(0.1)
time.sleep(1)
print("handled", len(heard))
"""
LONG = {f"A_LONG_NAME_OF_VARIABLE_{n}": ["/datasets/shared/web-text/2025-snapshot/train"] for n in range(5)}
PARTS = 'cd "$SCRATCHDIR"; echo "$NODE_RANK" >part.txt; mkdir "closed$NODE_RANK"; echo a >"closed$NODE_RANK/a"; chmod 555 closed*'
WITH_SETUP = ["slurm", "pbs", "podman"]
JOBS = {
    "pipe": {"run": 'python3 -c "raise SystemExit(3)" | tee train.log'},
    "report": {"after": "pipe", "run": "echo published"},
    "doubt": {"sweep": LONG, "run": "yes | head -1 >ran; grep absent ran | wc -l; ls absent | wc -l"},
    "patient": {"code": "src", "run": "python3 train.py\necho done"},
    "parts": {"nodes": 2, "scratch": "100MB", "run": PARTS},
    "trap": {
        "cluster": WITH_SETUP,
        "scratch": "100MB",
        "setup": "trap 'echo bye' EXIT; cd /; set -fu",
        "run": 'echo kept >"$SCRATCHDIR/result"',
        "teardown": 'echo down >"$OUTPUT_DIR/teardown"',
    },
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with on_every_kind(tmp_path_factory.mktemp("unlucky"), JOBS, {"src/train.py": PATIENT}) as project:
        for kind in KINDS:
            project.submit("pipe", "doubt", "parts", *["trap"] * (kind in WITH_SETUP), "--cluster", kind)
        yield project


@pytest.fixture(params=KINDS)
def on(request):
    return ("--cluster", request.param)


def ended(stack, name, on):
    return eventually(lambda: (run := stack.runs(name, *on)[-1])["state"] not in ("queued", "running") and run, 240)


def fetched(stack, name, on, *patterns):
    out = stack.folder.parent / f"{name}-{on[1]}"
    stack.gpuyard("fetch", name, *patterns, "--out", out, *on)
    files = (path for path in out.rglob("*") if path.is_file())
    return {str(path.relative_to(out)): path.read_text() for path in files}


def test_a_crash_before_tee_fails_the_run_and_its_child_never_starts(stack, on):
    run = ended(stack, "pipe", on)
    assert (run["state"], run["exit_code"], 'SystemExit(3)"` failed with status 3' in run["reason"]) == (
        "failed",
        3,
        True,
    )
    assert "is failed" in stack.gpuyard("submit", "report", *on, check=False).said


def test_a_doubt_keeps_the_state_and_is_named_and_a_long_point_has_a_folder(stack, on):
    run = ended(stack, "doubt", on)
    assert (run["state"], run["reason"].startswith("`ls absent` failed with status")) == ("succeeded", True)
    assert "`ls absent` failed" in stack.gpuyard("logs", "doubt", *on).said
    ((path, text),) = fetched(stack, "doubt", on, "ran").items()
    assert ([name in path for name in LONG], text) == ([True] * len(LONG), "y\n")


def test_lines_come_at_once_term_comes_once_and_the_working_folder_is_fetched(stack, on):
    stack.submit("patient", *on)
    eventually(lambda: "unflushed" in stack.gpuyard("logs", "patient", *on).stdout, 120)
    assert fetched(stack, "patient", on, "metrics.json") == {"metrics.json": "{}"}
    stack.gpuyard("cancel", "patient", *on)
    assert ended(stack, "patient", on)["state"] == "cancelled"
    lines = stack.gpuyard("logs", "patient", *on).stdout.splitlines()
    assert ("handled 1" in lines, "done" in lines) == (True, False), lines
    assert fetched(stack, "patient", on) == {"metrics.json": "{}", "checkpoints/last.pt": "weights"}


def test_two_nodes_files_of_one_name_both_survive(stack, on):
    assert ended(stack, "parts", on)["state"] == "succeeded"
    files = fetched(stack, "parts", on)
    assert sorted(text for name, text in files.items() if name.endswith("part.txt")) == ["0\n", "1\n"]
    assert sum(name.endswith("/a") for name in files) == 2


@pytest.mark.parametrize("kind", WITH_SETUP)
def test_setup_can_skip_neither_the_copy_out_nor_teardown(stack, kind):
    assert ended(stack, "trap", on := ("--cluster", kind))["state"] == "succeeded"
    assert fetched(stack, "trap", on) == {"result": "kept\n", "teardown": "down\n"}


def test_results_of_two_clusters_are_kept_apart(stack):
    for kind in ("slurm", "podman", "slurm"):
        ended(stack, "pipe", ("--cluster", kind))
        stack.gpuyard("fetch", "pipe", "--cluster", kind)
    assert sorted(path.parent.name for path in stack.folder.glob("results/*/train.log")) == ["pipe", "pipe@podman"]


def visits(stack, kind):
    return [run for run in stack.runs("report", "--cluster", kind) if "gpuyard exec" in (run["reason"] or "")]


def test_an_allocation_is_listed_while_it_lives_and_ends_with_its_client(stack, on):
    # A shell makes what it starts in the background ignore Ctrl-C.
    command = ["env", "--default-signal=INT", "gpuyard", "exec", "report", *on, "--", "sleep", "500"]
    options = {"cwd": stack.folder, "env": stack.env, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as client:
        eventually(lambda: [run["state"] for run in visits(stack, on[1])] == ["running"], 120)
        client.send_signal(signal.SIGINT)
    eventually(lambda: not visits(stack, on[1]), 60)


@pytest.mark.parametrize("kind", ["slurm", "podman", "kubernetes"])
def test_a_shell_ends_with_its_terminal(stack, kind):
    with stack.on_a_terminal("shell", "report", "--cluster", kind) as screen:
        screen.expect(r"Apptainer> |[$#] ")
        assert len(visits(stack, kind)) == 1
        screen.hang_up()
        eventually(lambda: not visits(stack, kind), 60)


def test_short_runs_of_one_job_on_a_host_take_turns(stack):
    on = ("--cluster", "podman")
    for _ in range(5):
        stack.submit("pipe", *on)
    eventually(lambda: all(run["state"] == "failed" for run in stack.runs("pipe", "--all", *on)), 120)
    assert {run["exit_code"] for run in stack.runs("pipe", "--all", *on)} == {3}


def test_a_container_whose_folder_was_deleted_is_listed_and_can_be_cancelled(stack):
    run_id = stack.submit("patient", *(on := ("--cluster", "podman")))
    eventually(lambda: "unflushed" in stack.gpuyard("logs", "patient", *on).stdout, 120)
    ssh(f"podman unshare rm -rf {stack.dir}", "node1")
    assert [(run["id"], run["state"]) for run in stack.runs("patient", *on)] == [(run_id, "running")]
    stack.gpuyard("cancel", "patient", *on)
    eventually(lambda: not json.loads(ssh(f"podman ps --format json --filter name={stack.owner}-patient", "node1")))
