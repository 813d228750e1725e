"""From an edit to a result, and the record of each run, on every kind of cluster."""

import csv
import io
import json
import signal
import subprocess
from functools import cache
from types import SimpleNamespace

import pytest

from tests.support.every_kind import KINDS, on_every_kind
from tests.support.lab import eventually, ssh
from tests.support.repository import Repository

TRAIN = """
import json, os, sys, time
began, output, rate = time.time(), os.environ["OUTPUT_DIR"], os.environ["LR"]
print("VERSION", rate, os.environ["GPUS_PER_NODE"], json.dumps(sys.argv[1:]), sorted({*os.listdir(output)} - {".gpuyard"}), os.path.exists("last.pt"))
open("last.pt", "w").write(rate)
open("tracked.txt", "a").write("written")
time.sleep(float(os.environ.get("SECONDS_OF_WORK", 0)))
assert rate != "9" or "VERSION" == "mended"
json.dump({"loss": float(rate), "note": "=1+1", "began": began, "ended": time.time()}, open(output + "/metrics.json", "w"))
"""
ARGUMENTS = ["--epochs", "3", "it's $HOME | `id`"]
JOBS = {
    "train": {"code": "src", "env": {"LR": "0.1"}, "secrets": "HF_TOKEN", "run": "python3 train.py"},
    "grid": {
        "code": "src",
        "sweep": [{"LR": "1e-4"}, {"LR": "9"}, {"LR": "2"}],
        "max_parallel": 1,
        "env": {"SECONDS_OF_WORK": "1"},
        "run": 'true\npython3 train.py "$@"',
    },
    "report": {"after": "grid", "even_if_failed": True, "run": 'ls "$PARENT_OUTPUT_DIR" "$OUTPUT_DIR_OF_GRID"/LR=2'},
}
SECRET = "hush-0123456789"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    files = {"src/train.py": TRAIN, "src/tracked.txt": ""}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_TOKEN", SECRET)
        with on_every_kind(tmp_path_factory.mktemp("loop"), JOBS, files) as project:
            del project.env["GPUYARD_NO_PREFLIGHT"]
            project.write(".gitignore", ".state\n__pycache__\nresults\n")
            Repository(project.folder).commit()
            project.before = (project.stack_file.read_text(), project.stored_text())
            yield project


@pytest.fixture(params=KINDS)
def on(request):
    return ("--cluster", request.param)


def edit(stack, version):
    stack.write("src/train.py", TRAIN.replace("VERSION", version))


def as_json(stack, *words):
    return json.loads(stack.gpuyard(*words, "--json").stdout)


@pytest.fixture(scope="module")
def two_runs(stack):
    """Each is of an edit that no `up` has seen."""

    @cache
    def on_kind(*on):
        edit(stack, "first")
        first = stack.gpuyard("run", "train", "--detach", *on).stdout.strip()
        edit(stack, "second")
        settings = ("--set", "env.LR=0.5", "--set", "gpus=2", "--set", "env.SECONDS_OF_WORK=4")
        followed = stack.gpuyard("run", "train", *settings, *on, "--", *ARGUMENTS)
        stack.gpuyard("logs", "-f", f"train@{first}", *on)
        second = as_json(stack, "show", "train", *on)
        return SimpleNamespace(first=f"train@{first}", second=f"train@{second['id']}", followed=followed, record=second)

    return on_kind


def test_a_run_has_its_own_code_keys_arguments_and_folders_and_pulumi_is_left_alone(stack, two_runs, on):
    runs = two_runs(*on)
    assert runs.followed.stdout == f"second 0.5 2 {json.dumps(ARGUMENTS)} [] False\n"
    assert stack.gpuyard("logs", runs.first, *on).stdout == "first 0.1 0 [] [] False\n"
    assert (stack.stack_file.read_text(), stack.stored_text()) == stack.before


def test_the_record(stack, two_runs, on):
    record = (runs := two_runs(*on)).record
    assert (record["state"], record["exit_code"], record["command"], record["args"]) == (
        "succeeded",
        0,
        "python3 train.py",
        ARGUMENTS,
    )
    assert record["overrides"] == {"env.LR": "0.5", "gpus": "2", "env.SECONDS_OF_WORK": "4"}
    assert record["submitted"] <= record["started"] < record["ended"]
    assert (len(record["code"]["commit"]), record["code"]["dirty"], record["request"]["gpus"]) == (40, True, 2)
    assert (record["image"]["digest"][:7], len(record["nodes"]), len(record["attempts"])) == ("sha256:", 1, 1)
    assert record["output"].endswith(f"/results/{runs.second.partition('.')[0]}")
    (row,) = stack.runs(runs.second, *on)
    assert (row["gpus"], row["wait_s"] >= 0, row["elapsed_s"] >= 4) == (2, True, True)
    stack.gpuyard("fetch", runs.second, *on, "--out", out := stack.folder / "results" / on[1])
    files = {path.name.replace(runs.second.partition(".")[0], "RUN"): path.read_text() for path in out.iterdir()}
    assert (json.loads(files.pop("RUN.json")), files["last.pt"], files["tracked.txt"]) == (record, "0.5", "written")
    assert sorted(files) == ["last.pt", "metrics.json", "tracked.txt"]


def test_what_it_used(stack, two_runs, on):
    used = as_json(stack, "usage", two_runs(*on).second, *on)
    (node,) = used["nodes"]
    assert (round(used["gpu_hours"] * 3600) >= 2 * 4, node["peak_memory_mib"] > 1) == (True, True)
    if on[1] in ("slurm", "podman"):
        assert [gpu["utilization"] for gpu in node["gpus"]] == [
            0 if int(gpu["index"]) % 2 else 90 for gpu in node["gpus"]
        ]
        assert (len(node["gpus"]), two_runs(*on).record["gpu_models"]) == (2, ["Tesla V100-SXM2-32GB"])
    elif on[1] == "kubernetes":
        assert node["gpus"] is None, "The image has no nvidia-smi."


def test_diff_and_results(stack, two_runs, on):
    runs = two_runs(*on)
    lines = stack.gpuyard("diff", runs.first, runs.second, *on).stdout.splitlines()
    assert {"env.LR: 0.1 -> 0.5", "gpus: 0 -> 2", f"+++ {runs.second}/train.py"} <= set(lines)
    assert [line[:14] for line in lines if line[1:6] == "print"] == ['-print("first"', '+print("second']
    rows = csv.DictReader(io.StringIO(stack.gpuyard("results", "train", "--csv", *on).stdout))
    assert [(row["LR"], row["loss"], row["note"]) for row in rows] == [("0.1", "0.1", "'=1+1"), ("0.5", "0.5", "'=1+1")]


def test_a_sweep_that_partly_fails_a_job_after_it_and_its_failed_point_again(stack, on):
    edit(stack, "broken")
    grid = stack.gpuyard("run", "grid", "--detach", *on, "--", "a b").stdout.strip()
    assert stack.gpuyard("run", "report", *on).stdout.split().count("metrics.json") == 1
    points = as_json(stack, "show", "grid", *on)["points"]
    assert [(point["values"]["LR"], point["state"]) for point in points] == [
        ("1e-4", "succeeded"),
        ("9", "failed"),
        ("2", "succeeded"),
    ]
    headings = [
        line.split()[1] for line in stack.gpuyard("logs", "grid", *on).stdout.splitlines() if line.startswith("==>")
    ]
    assert [heading for heading in headings if "=" in heading] == ["LR=1e-4", "LR=9", "LR=2"]
    edit(stack, "mended")
    again = stack.gpuyard("rerun", "grid", "--failed", *on).stdout
    assert [line for line in again.splitlines() if not line.startswith("==>")] == ['mended 9 0 ["a b"] [] True']
    rows = as_json(stack, "results", "grid", *on)["results"]
    assert [(row["id"] == grid, row["metrics"]["loss"]) for row in rows] == [(True, 0.0001), (False, 9), (True, 2)]
    assert rows[0]["metrics"]["ended"] < rows[2]["metrics"]["began"] - 1, "One point runs at a time."


def test_ctrl_c_stops_following_and_not_the_job_and_a_failure_is_the_exit_status(stack):
    edit(stack, "slow")
    on = ("--cluster", "slurm")
    command = ["env", "--default-signal=INT", "gpuyard", "run", "train", *on, "--set", "env.SECONDS_OF_WORK=500"]
    with subprocess.Popen(
        command, cwd=stack.folder, env=stack.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as client:
        assert client.stdout.readline().startswith("slow")
        client.send_signal(signal.SIGINT)
        cancel = client.stderr.read().split("`")[-2].split()
    assert (client.returncode, cancel[:2], stack.runs("train", *on)[-1]["state"]) == (
        130,
        ["gpuyard", "cancel"],
        "running",
    )
    assert "Two runs would write" in stack.gpuyard("run", "train", *on, "--resume", cancel[2], check=False).stderr
    stack.gpuyard(*cancel[1:])
    eventually(lambda: stack.runs(*cancel[2:])[0]["state"] == "cancelled")
    resumed = stack.gpuyard("run", "train", *on, "--resume", cancel[2], "--set", "env.LR=9", check=False)
    assert (resumed.returncode, resumed.stdout.startswith("slow 9 0 [] [] True"), "had --set" in resumed.stderr) == (
        1,
        True,
        True,
    )


def test_a_run_moves_to_this_machine_with_its_secret(stack, tmp_path, monkeypatch):
    monkeypatch.setitem(stack.env, "HOME", str(tmp_path))
    done = stack.gpuyard("run", "train", "--cluster", "here", "--set", "gpus=0", "--set", 'run=echo "$HF_TOKEN $PWD"')
    assert (done.stdout.startswith(f"{SECRET} {tmp_path}/gpuyard/"), "without `image`" in done.stderr) == (True, True)
    assert [run["state"] for run in stack.runs("train", "--cluster", "here")] == ["succeeded"]
    assert [
        path.parent.name for path in tmp_path.rglob("*") if path.is_file() and SECRET in path.read_text("latin-1")
    ] in (["secrets", "logs"], ["logs", "secrets"])
    (stack.folder / ".gpuyard/dev.moves").unlink()


@pytest.fixture(scope="module")
def later(stack, two_runs):
    """A `submit`, and then edits of the code and of the job, which `run` brings to the cluster with an `up`."""
    runs = {kind: two_runs("--cluster", kind) for kind in KINDS}
    edit(stack, "submitted")
    stack.up()
    submitted = {kind: stack.submit("train", "--cluster", kind) for kind in KINDS}
    eventually(lambda: {run["state"] for run in stack.runs("train")} == {"succeeded"}, 120)
    edit(stack, "latest")
    stack.config["jobs"]["train"]["env"] = {"LR": "0.7"}
    stack.save()
    refused = stack.gpuyard("run", "train", "--cluster", "slurm", check=False)
    accepted = stack.gpuyard("run", "train", "--cluster", "slurm", "--yes")
    stack.up()
    return SimpleNamespace(runs=runs, submitted=submitted, refused=refused, accepted=accepted)


def test_what_pulumi_owns_is_shown_and_brought_up_to_date_only_with_leave(later):
    assert (
        later.refused.returncode,
        "jobs/train.sh@slurm" in later.refused.stderr,
        "Add --yes" in later.refused.stderr,
    ) == (1, True, True)
    assert later.accepted.stdout == "latest 0.7 0 [] [] False\n"


def test_rerun_has_the_runs_own_code_and_settings_after_edits_and_ups(stack, later, on):
    assert stack.gpuyard("rerun", f"train@{later.submitted[on[1]]}", *on).stdout == "submitted 0.1 0 [] [] False\n"
    assert stack.gpuyard("rerun", later.runs[on[1]].first, *on).stdout == "first 0.1 0 [] [] False\n"


def test_records_outlast_the_job_destroy_and_the_clusters_memory(stack, later):
    stack.namespace.kubectl("delete", "jobs", "--all")
    kubernetes = as_json(stack, "show", later.runs["kubernetes"].second, "--cluster", "kubernetes")
    assert (kubernetes["state"], kubernetes["args"], kubernetes["gpu_hours"] > 0) == ("succeeded", ARGUMENTS, True)
    stack.destroy()
    stack.declare(jobs={})
    for kind in ("slurm", "pbs", "podman"):
        assert as_json(stack, "show", later.runs[kind].second, "--cluster", kind) == later.runs[kind].record
    said = stack.gpuyard("rerun", later.runs["podman"].first, "--cluster", "podman", check=False).stderr
    assert "can't be repeated: its image (podman/" in said
    stack.namespace.kubectl("delete", "configmaps", "-l", "gpuyard/role=record")
    totals = as_json(stack, "usage", "--since", "1d")["usage"]
    assert {row["cluster"] for row in totals if row["name"] == "train" and row["gpu_hours"] > 0} == {
        "slurm",
        "pbs",
        "podman",
    }
    assert ssh(f"grep -rl {SECRET} {stack.dir}/*/records || true") == ""
    assert "Removed slurm:records/.code/" in stack.gpuyard("clean", "slurm", "--kept-code").stdout
    assert (
        "no longer kept"
        in stack.gpuyard("diff", later.runs["slurm"].first, later.runs["slurm"].second, "--cluster", "slurm").stdout
    )
