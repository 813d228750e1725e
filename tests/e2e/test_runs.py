"""Jobs on Slurm, from `gpuyard submit` to their results."""

import json
import secrets

import pytest
import requests

from tests.support.lab import SIF, eventually, run, ssh
from tests.support.logins import own_login, slurm_conf
from tests.support.project import RELEASED_FIELDS, Project

CHECKPOINTING = """python3 -u - <<'END'
import os, signal, sys, time
def save(*_):
    print(os.environ["RESTART_COUNT"], os.environ["RUN_ID"], file=open("checkpoint-" + os.environ["NODE_RANK"], "a"), flush=True)
    sys.exit(0)
print("start", os.environ["RESTART_COUNT"])
signal.signal(signal.SIGUSR2, save)
time.sleep(600)
END"""
UNTIL_GO = "echo first; until [ -e go ]; do sleep 0.2; done; rm go; echo last"
JOBS = {
    "gated": {"run": UNTIL_GO, "mail": {"to": "a@example.edu", "events": ["begin", "fail"]}},
    "child": {"run": "echo child", "after": "gated"},
    "sleeps": {"run": "echo asleep; sleep 600", "env": {"MINE": "a b"}},
    "exits": {"run": "exit 3", "teardown": 'echo gone >"$OUTPUT_DIR/teardown"'},
    "held": {"run": "true", "directives": {"hold": True}},
    "rejected": {"run": "true", "account": "nobody"},
    "grid": {
        "sweep": {"LR": ["0.1", "0.5"], "NOTE": ["it's $a", "b"]},
        "array": 2,
        "run": 'echo "$LR|$NOTE|$ARRAY_INDEX" | tee seen; [ "$LR$NOTE$ARRAY_INDEX" != 0.1b1 ]',
    },
    "scratch": {
        "nodes": 2,
        "scratch": "1GB",
        "setup": "export FROM_SETUP=$(hostname)",
        "teardown": 'ls "$OUTPUT_DIR" >"$GPUYARD_DIR/at-teardown"',
        "run": 'echo "$FROM_SETUP $SCRATCHDIR" >"$SCRATCHDIR/from-$NODE_RANK"; touch "$TMPDIR/junk"; echo written; sleep 600',
    },
    "entry": {"args": ["-c", "import sys; print(sys.argv[1:])", "a b", "$(id) `id`", 'it\'s "so"']},
    "board": {"run": "echo curves >index.html; python3 -m http.server 16006", "ports": 16006},
    # Slurm warns up to 30 s early, and a warning that comes before the script's first line is lost.
    "restarts": {"nodes": 2, "time": "3m", "requeue": {"max": 1, "warn_before": "130s"}, "run": CHECKPOINTING},
}


@pytest.fixture(scope="module")
def top():
    path = f"/work/alice/t{secrets.token_hex(4)}"
    yield path
    ssh(f"squeue -ho '%i %Z' | awk '$2 == \"{path}\" {{print $1}}' | xargs -r scancel; rm -rf {path}", check=False)


@pytest.fixture(scope="module")
def stack(tmp_path_factory, top):
    project = Project(tmp_path_factory.mktemp("runs") / "project")
    cluster = {"kind": "slurm", "ssh": "gpuyard-lab", "dir": top, "modules": "singularity"}
    jobs = {name: {"image": SIF, "time": "10m", "memory": "1GB"} | keys for name, keys in JOBS.items()}
    jobs["entry"]["image"] = f"{top}/entry.sif"
    ssh(f"""mkdir -p {top}/tree/.singularity.d; cd {top}; tar -xf /opt/images/python.tar -C tree
        printf '#!/bin/sh\\nexec python3 "$@"\\n' >tree/.singularity.d/runscript; chmod +x tree/.singularity.d/runscript
        bash -lc 'module load singularity; apptainer -q build --mksquashfs-args "-noD -noF" entry.sif tree'; rm -rf tree""")
    project.declare(clusters={"hpc": cluster}, jobs=jobs)
    project.up()
    # It mostly waits for Slurm's clock, so it does that beside the other tests.
    project.submit("restarts")
    return project


def summary(found):
    return found["state"], found["exit_code"]


def test_every_script_passes_shellcheck(stack, tmp_path):
    stack.gpuyard("render", "--out", tmp_path)
    scripts = list(tmp_path.glob("hpc/*.sh"))
    assert len(scripts) == len(JOBS)
    run("shellcheck", *scripts)


def test_a_cpu_job_is_followed_to_its_end_and_the_one_after_it_waits(stack, top):
    assert "`child` comes after `gated`, which has not been" in stack.gpuyard("submit", "child", check=False).said
    parent, child = stack.gpuyard("submit", "child", "gated").stdout.split()
    assert "MailUser=a@example.edu MailType=BEGIN,FAIL" in ssh(f"scontrol show job {parent}")
    with stack.in_background("logs", "-f", "gated") as first, stack.in_background("logs", "-f", "child") as second:
        assert first.stdout.readline() == "first\n"
        reason = "Dependency: waiting for the job that it comes after"
        assert [{key: run[key] for key in RELEASED_FIELDS} for run in stack.runs("gated", "child")] == [
            {"name": "gated", "cluster": "hpc", "id": parent, "state": "running", "reason": None, "exit_code": None},
            {"name": "child", "cluster": "hpc", "id": child, "state": "queued", "reason": reason, "exit_code": None},
        ]
        ssh(f"touch {top}/results/gated/go")
        assert (first.stdout.read(), first.wait(), second.stdout.read(), second.wait()) == ("last\n", 0, "child\n", 0)
    assert list(map(summary, stack.runs("gated", "child"))) == [("succeeded", 0)] * 2

    stack.submit("gated")
    stack.gpuyard("cancel", "gated")
    stack.run_once("gated", "cancelled")
    assert "is cancelled" in stack.gpuyard("submit", "child", check=False).said
    assert stack.gpuyard("logs", f"gated@{parent}", "--tail", "1").stdout == "last\n"


def test_cancel_asks_which_of_several(stack):
    first, second = stack.submit("held"), stack.submit("held")
    assert f"several live runs: {first}, {second}. None was" in stack.gpuyard("cancel", "held", check=False).said
    with stack.on_a_terminal("cancel", "held") as screen:
        screen.expect("Which of")
        screen.type(second)
        assert screen.status() == 0
    assert [(r["state"], r["reason"]) for r in stack.runs("held")] == [("queued", "JobHeldUser"), ("cancelled", None)]
    stack.gpuyard("cancel", f"held@{first}")


def test_status_is_right_without_accounting_and_unknown_without_a_controller(stack, top, tmp_path, monkeypatch):
    done = stack.gpuyard("submit", "--wait", "exits", check=False)
    assert (done.returncode, "failed (exit status 3)" in done.stderr) == (1, True)
    assert ssh(f"cat {top}/results/exits/teardown") == "gone\n"
    by_hand = ssh(f"cd {top}; sbatch --parsable jobs/held.sh").strip()
    monkeypatch.setitem(stack.config["clusters"]["hpc"], "ssh", "relayed")
    stack.save()
    # As squeue does five minutes after a job's end.
    forgetful = 'squeue() { command squeue "$@" --states=PD,R,CG; }; export -f squeue'
    try:
        with own_login(tmp_path, f"{slurm_conf('/^AccountingStorage/d')}\n{forgetful}") as config:
            monkeypatch.setitem(stack.env, "GPUYARD_SSH_CONFIG", config)
            assert list(map(summary, stack.runs("exits", f"held@{by_hand}"))) == [("queued", None), ("failed", 3)]
            stack.gpuyard("cancel", f"held@{by_hand}")
            assert stack.runs(f"held@{by_hand}")[0]["state"] == "cancelled"
            waiting = stack.submit("held")
        with own_login(tmp_path, slurm_conf("$a SlurmctldPort=6999\\nMessageTimeout=1")) as config:
            monkeypatch.setitem(stack.env, "GPUYARD_SSH_CONFIG", config)
            done = stack.gpuyard("status", "--json", "exits", "held", check=False)
            assert list(map(summary, json.loads(done.stdout)["runs"])) == [("failed", 3), ("unknown", None)]
            assert (done.returncode, "does not answer" in done.stderr) == (1, True)
    finally:
        monkeypatch.undo()
        stack.save()
    stack.gpuyard("cancel", f"held@{waiting}")


def test_a_rejected_job_gives_the_schedulers_words_and_leaves_no_run(stack):
    done = stack.gpuyard("submit", "rejected", check=False)
    assert (done.returncode, "Invalid account" in done.stderr, done.stderr.count("\n")) == (1, True, 2)
    assert stack.runs("rejected") == []


def test_a_script_that_is_behind_the_stack_file_is_not_submitted(stack):
    before = stack.stack_file.read_text()
    stack.stack_file.write_text(before.replace("exit 3", "exit 4"))
    said = stack.gpuyard("submit", "exits", check=False).said
    stack.stack_file.write_text(before)
    assert "is behind the stack file" in said


def test_each_point_of_a_sweep_has_its_values_and_its_folder(stack):
    done = stack.gpuyard("submit", "--wait", "--json", "grid", check=False)
    (found,) = json.loads(done.stdout)["runs"]
    assert (found["state"], found["exit_code"], found["reason"]) == ("failed", 1, "7 of 8 points succeeded")
    assert stack.gpuyard("logs", "grid", "--point", "7").stdout == "0.5|b|1\n"
    stack.gpuyard("fetch", "grid")
    results = stack.folder / "results/grid"
    seen = sorted(path.read_text() for path in results.glob("*/*/seen"))
    assert seen == [f"{lr}|{note}|{n}\n" for lr in ("0.1", "0.5") for note in ("b", "it's $a") for n in (0, 1)]
    (mine := results / "LR=0.1_NOTE=b/1/seen").write_text("my notes")
    assert "Kept results/grid/LR=0.1_NOTE=b/1/seen" in stack.gpuyard("fetch", "grid").stderr
    assert mine.read_text() == "my notes"


def test_every_nodes_scratch_is_copied_out_and_then_cleaned_even_after_a_cancel(stack, top):
    stack.submit("scratch")
    eventually(lambda: stack.gpuyard("logs", "scratch").stdout.count("written") == 2)
    stack.gpuyard("cancel", "scratch")
    stack.run_once("scratch", "cancelled")
    assert ssh(f"cat {top}/at-teardown") == "from-0\nfrom-1\n"
    host, scratch = ssh(f"cat {top}/results/scratch/from-1").split()
    assert (host, [ssh(f"ls {scratch}", node, check=False) for node in ("gn1", "gn2")]) == ("gn1", ["", ""])


def test_args_reach_the_images_entry_point_as_they_are(stack):
    stack.gpuyard("submit", "--wait", "entry")
    assert stack.gpuyard("logs", "entry").stdout == f"{JOBS['entry']['args'][2:]}\n"


def test_open_tunnels_to_a_jobs_port(stack):
    assert "is not running" in stack.gpuyard("open", "board", check=False).said
    stack.submit("board")
    with stack.in_background("open", "board") as opened:
        url = opened.stdout.readline().strip()
        eventually(lambda: run("curl", "-s", url, check=False).stdout)
        assert requests.get(url).text == "curves\n"
        stack.gpuyard("cancel", "board")
        assert opened.wait() == 0


def test_exec_and_shell_are_inside_the_image(stack, top):
    probe = ("--", "sh", "-c", 'echo "$MINE in $SINGULARITY_NAME, $SLURM_JOB_ID"; cat; exit 7')
    alone = stack.gpuyard("exec", "sleeps", *probe, input="piped\n", check=False)
    assert (alone.returncode, alone.stdout.startswith("a b in python.sif"), alone.stdout[-6:]) == (7, True, "piped\n")
    assert stack.runs("sleeps") == []
    run_id = stack.submit("sleeps")
    stack.run_once("sleeps", "running")
    assert stack.gpuyard("exec", "sleeps", *probe, check=False).stdout == f"a b in python.sif, {run_id}\n"
    # Other tests queue jobs for whole nodes, which wait for `sleeps` and must not hold up the shell.
    whole = ssh(f"cd {top}; sbatch --parsable --nodes=2 --exclusive --time=5 --wrap=true").strip()
    with stack.on_a_terminal("shell", "sleeps") as screen:
        screen.expect(r"Apptainer> |\$ $")
        screen.type('echo "$MINE in $SINGULARITY_NAME, $SLURM_JOB_ID."; exit 5')
        assert screen.expect(r"a b in python.sif, (\d+)\.")[1] != run_id
        assert screen.status() == 5
    ssh(f"scancel {whole}")
    stack.gpuyard("cancel", "sleeps")
    assert ssh(f"ls {top}/.gpuyard/live | grep shell || true") == ""


def test_workers_are_warned_before_the_time_limit_and_restarts_are_bounded(stack, top):
    found = stack.run_once("restarts", "succeeded", "failed", "cancelled")
    log = stack.gpuyard("logs", "restarts").stdout
    assert [log.count(f"start {n}") for n in range(3)] == [2, 2, 0], log
    assert "so it is not queued again" in log
    for node in (0, 1):
        assert ssh(f"cat {top}/results/restarts/checkpoint-{node}") == f"0 {found['id']}\n1 {found['id']}\n"
