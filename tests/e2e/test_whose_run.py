"""On Slurm, a run is known by its stack and its token, and never by its id alone."""

import time
from contextlib import contextmanager

import pytest

from tests.support.hosts import own_folder
from tests.support.lab import eventually, ssh
from tests.support.logins import own_login
from tests.support.project import Project
from tests.support.relay import Relay
from tests.support.restoring import restoring_stack_file

OUT_OF_TIME = """echo "point $ARRAY_INDEX starts, restart $RESTART_COUNT"
[ "$ARRAY_INDEX$RESTART_COUNT" = 10 ] || exit 0
python3 -c "import signal, sys, time; signal.signal(signal.SIGUSR2, lambda *_: sys.exit()); time.sleep(300)"
"""
JOBS = {
    "train": {"run": "true", "code": "src", "directives": {"hold": True}},
    "child": {"run": "true", "after": "train"},
    "quick": {"run": '[ ! -e fail ] || exit 1; echo "$RUN_ID" >metrics.json'},
    "own": {"run": "echo mine >result; chmod 0 $(touch closed; echo closed)"},
    "grid": {"time": "3m", "array": 2, "requeue": {"max": 1, "warn_before": "130s"}, "run": OUT_OF_TIME},
    "twelve": {"array": 12, "run": "exit 1"},
    "once": {"nodes": 2, "run": 'echo "attempt $RESTART_COUNT"; [ "$RESTART_COUNT" != 0 ] || sleep 200'},
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_folder() as top:
        project = Project(tmp_path_factory.mktemp("whose") / "project")
        project.write("src/a.py", "first")
        jobs = {name: {"time": "10m", "memory": "256MB"} | keys for name, keys in JOBS.items()}
        jobs["own"]["output"] = f"{top}/out/$RUN_ID"
        project.declare(clusters={"hpc": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": top}}, jobs=jobs)
        project.up()
        project.top = top
        # These mostly wait for Slurm's clock, so they do that beside the other tests.
        project.submit("grid")
        once = project.submit("once")
        eventually(lambda: "attempt 0" in project.gpuyard("logs", "once").stdout, 240)
        ssh(f"scontrol requeue {once}")
        yield project
        ssh(f"squeue -ho '%i %Z' | awk '$2 == \"{top}\" {{print $1}}' | xargs -r scancel", check=False)


@contextmanager
def logged_in_with(stack, folder, first, port=None):
    with own_login(folder, first, port=port) as config, restoring_stack_file(stack):
        usual, stack.env["GPUYARD_SSH_CONFIG"] = stack.env["GPUYARD_SSH_CONFIG"], config
        stack.config["clusters"]["hpc"]["ssh"] = "relayed"
        stack.save()
        try:
            yield
        finally:
            stack.env["GPUYARD_SSH_CONFIG"] = usual


def queued(stack, name):
    return ssh(f"squeue -ho '%i %Z' -n {name} | awk '$2 == \"{stack.top}\" {{print $1}}'").split()


def test_another_stack_in_the_folder_sees_and_touches_nothing(stack, tmp_path):
    run_id, other = stack.submit("train"), Project(tmp_path / "other", stack="other")
    other.declare(clusters=stack.config["clusters"], jobs={"train": {"time": "5m", "run": "true"}})
    assert "belongs to the stack" in other.up(fails=True).said
    assert other.runs() == []
    for command in ("logs", "fetch", "cancel"):
        assert other.gpuyard(command, "train", check=False).returncode == 1
    assert queued(stack, "train") == [run_id]
    stack.gpuyard("cancel", "train")


def test_another_job_with_an_old_runs_id_decides_nothing(stack):
    ours = stack.submit("train")
    stranger = ssh(f"scancel {ours}; cd /tmp; sbatch --parsable --hold --mem=100 -o /dev/null --wrap=true").strip()
    ssh(f"cd {stack.top}/.gpuyard/runs/train; for note in {ours}@*; do mv $note {stranger}@${{note#*@}}; done")
    assert stack.runs(f"train@{stranger}")[0]["state"] == "unknown"
    assert stack.gpuyard("cancel", f"train@{stranger}", check=False).returncode == 1
    ssh(f"scontrol release {stranger}")
    eventually(lambda: "COMPLETED" in ssh(f"sacct -nXj {stranger} -o State"), 120)
    assert stack.runs(f"train@{stranger}")[0]["state"] == "unknown"
    assert stack.gpuyard("submit", "child", check=False).returncode == 1


def test_the_users_variables_hide_no_job(stack, tmp_path):
    run_id = stack.submit("train")
    stack.write("src/a.py", "second")
    stack.gpuyard("sync")
    with logged_in_with(
        stack, tmp_path, "export {SQUEUE,SCANCEL}_{ACCOUNT,NAMES,NAME,PARTITION}=other SACCT_FORMAT=jobid"
    ):
        assert stack.gpuyard("clean").stdout.startswith("Kept hpc:code/")
        assert stack.runs("train")[-1]["state"] == "queued"
        stack.gpuyard("cancel", f"train@{run_id}")
    assert queued(stack, "train") == []


def test_a_connection_that_drops_after_sbatch_gives_one_run_and_its_id(stack, tmp_path):
    relay, flag = Relay(), f"{stack.top}/submitted"
    slow = f'sbatch() {{ command sbatch "$@" && touch {flag} && sleep 4; }}; export -f sbatch'
    with logged_in_with(stack, tmp_path, slow, relay.port), stack.in_background("submit", "train") as submit:
        ssh(f"until [ -e {flag} ]; do sleep 0.1; done")
        relay.cut()
        assert (submit.stdout.read().split(), submit.wait()) == (queued(stack, "train"), 0)
        ssh(f"rm {flag}; scancel {queued(stack, 'train')[0]}")
        # This time the laptop is closed, and the command is repeated later.
        with stack.in_background("submit", "train") as killed:
            ssh(f"until [ -e {flag} ]; do sleep 0.1; done")
            killed.kill()
        assert [stack.submit("train")] == queued(stack, "train")
    relay.close()
    stack.gpuyard("cancel", "train")


def test_the_cluster_that_sbatch_names_is_asked_from_then_on(stack, tmp_path):
    member = ssh("scontrol show config | awk '/^ClusterName/ {print $3}'").strip()
    elsewhere = f"""sbatch() {{ command sbatch -M {member} "$@"; }}
squeue() {{ [[ $* != *'-M {member}'* ]] || command squeue "$@"; }}
scancel() {{ [[ $* == *'-M {member}'* ]] && command scancel "$@"; }}
export -f sbatch squeue scancel"""
    with logged_in_with(stack, tmp_path, elsewhere):
        run_id = stack.submit("train")
        assert stack.runs(f"train@{run_id}")[0]["reason"] == "JobHeldUser"
        stack.gpuyard("cancel", "train")
    assert queued(stack, "train") == []
    ssh(f"rm {stack.top}/.gpuyard/slurm-clusters")


def test_a_run_that_could_leave_no_note_is_not_the_latest_for_ever(stack):
    ssh(
        f"cd {stack.top}; mkdir -p .gpuyard/runs/quick; chmod 555 .gpuyard/runs/quick; sbatch -W jobs/quick.sh; chmod 755 .gpuyard/runs/quick",
        check=False,
    )
    later = stack.gpuyard("submit", "--wait", "quick").stdout.strip()
    assert [run["id"] for run in stack.runs("quick")] == [later]


def test_fetch_says_whose_files_it_brings(stack):
    earlier = (
        stack.runs("quick")[-1]["id"]
        if stack.runs("quick")
        else stack.gpuyard("submit", "--wait", "quick").stdout.strip()
    )
    time.sleep(2)
    ssh(f"touch {stack.top}/results/quick/fail")
    failed = stack.gpuyard("submit", "--wait", "quick", check=False).stdout.strip()
    said = stack.gpuyard("fetch", "quick", "metrics.json").stderr
    assert f"All of these files are from quick@{earlier} or before, not from quick@{failed}." in said
    assert "Did you mean `metrics.json`?" in stack.gpuyard("fetch", "quick", "metric.json", check=False).stderr


def test_an_output_that_names_the_run_is_fetched_with_a_bar_and_a_closed_file_stops_no_other(stack):
    stack.gpuyard("submit", "--wait", "own")
    with stack.on_a_terminal("fetch", "own") as screen:
        screen.expect(r"100%[\s\S]*'closed' can't be fetched: Permission denied")
        assert screen.status() == 1
    assert (stack.folder / "results/own/result").read_text() == "mine\n"


def test_some_points_that_were_submitted_by_hand_are_counted_as_such(stack):
    ssh(f"cd {stack.top}; sbatch --array=9-11 jobs/twelve.sh")
    assert stack.run_once("twelve", "failed")["reason"] == "0 of 3 points succeeded"


def test_after_a_preemption_both_attempts_are_in_the_log_and_the_last_decides(stack):
    (run,) = stack.runs("once")
    # Slurm holds a job back for two minutes after a requeue.
    eventually(
        lambda: (
            ssh(f"scontrol update job={run['id']} StartTime=now 2>&1 || true") is None
            or stack.runs("once")[0]["state"] == "succeeded"
        ),
        240,
    )
    log = stack.gpuyard("logs", "once").stdout
    assert [log.count(f"attempt {n}") > 0 for n in (0, 1)] == [True, True]


def test_only_the_point_that_ran_out_of_time_restarts(stack):
    stack.run_once("grid", "succeeded")
    starts = [line for line in stack.gpuyard("logs", "grid").stdout.splitlines() if line.startswith("point")]
    assert starts == ["point 0 starts, restart 0", "point 1 starts, restart 0", "point 1 starts, restart 1"]


def test_after_a_purge_of_our_records_up_takes_its_scripts_back(stack):
    ssh(f"rm -rf {stack.top}/.gpuyard")
    stack.up()
    assert (stack.preview().steps, ssh(f"ls {stack.top}/jobs").split()) == ([], sorted(f"{name}.sh" for name in JOBS))
