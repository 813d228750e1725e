"""Jobs on the PBS replay, through `pulumi up` and `gpuyard`. One `up` declares them all, and most run side by side."""

import json
import os
import pty
import secrets
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.awkward import VALUES
from tests.support.lab import SIF, eventually, run, ssh
from tests.support.pbs import cluster_keys, fault
from tests.support.project import Project

TOP = f"/work/alice/t{secrets.token_hex(4)}"
HOME = f'{TOP}/it\'s "50%" #1'
CATALOGUE = f"{TOP}/PyTorch:24.04-py3.SIF"
LIVE = ("queued", "running")
SECRET = "s3cret's $(x)\n,two"

MEET = """
import json, os, socket, time
env = os.environ
rank = int(env.get("RANK", env["NODE_RANK"]))
size = int(env["WORLD_SIZE" if "RANK" in env else "NNODES"])
address, heard = (env["MASTER_ADDR"], int(env["MASTER_PORT"])), []
if rank == 0:
    server = socket.create_server(("", address[1]))
    heard = sorted(int(server.accept()[0].recv(9)) for _ in range(size - 1))
else:
    while (peer := socket.socket()).connect_ex(address):
        time.sleep(0.1)
    peer.send(b"%d" % rank)
print("hello from", socket.gethostname())
json.dump({"env": dict(env), "host": socket.gethostname(), "heard": heard}, open(f"{env['OUTPUT_DIR']}/{rank}.json", "w"))
"""
SAVE_WHEN_STOPPED = """
import os, signal, socket, time
def save(*_):
    time.sleep(2)
    open(f"{os.environ['SCRATCHDIR']}/last-words-of-{socket.gethostname()}", "w").close()
    os._exit(0)
signal.signal(signal.SIGTERM, save)
open(f"{os.environ['OUTPUT_DIR']}/ready-{socket.gethostname()}", "w").close()
time.sleep(300)
"""
SAVE_WHEN_WARNED = """
import os, signal, sys, time
def save(*_):
    time.sleep(3 * int(os.environ["NODE_RANK"]))
    print("warned in", os.environ["RESTART_COUNT"], "of", os.environ["RUN_ID"], "on", os.uname().nodename)
    sys.exit(9)
signal.signal(signal.SIGUSR2, save)
time.sleep(300)
"""


def python(code):
    return f"exec python3 -c {shlex.quote(code)}"


def until(name):
    return f'until [ -e "$GPUYARD_DIR/{name}" ]; do sleep 0.2; done'


VALUED = {"env": VALUES, "secrets": ["HF_TOKEN"]}
JOBS = {
    "hello": {"image": "pytorch", "gpus": 1, "launch": "per-gpu", "run": 'echo "rank $RANK, local $LOCAL_RANK"'},
    "exits": {"run": "exit 3"},
    "talks": {"run": f"echo one\n{until('go-on')}\necho two"},
    "never": {"gpus": 1, "directives": {"gpu_cap": "sm_90"}},
    "overrun": {"time": "2s", "run": "sleep 300"},
    "nodes": {"nodes": 2, "gpus": 2, "run": python(MEET), **VALUED},
    "ranks": {"nodes": 2, "gpus": 2, "cpus": 6, "launch": "per-gpu", "run": python(MEET)},
    "one-fails": {"nodes": 2, "gpus": 2, "launch": "per-gpu", "run": '[ "$RANK" != 3 ] || exit 5\nsleep 300'},
    "stopped": {"nodes": 2, "scratch": "1GB", "run": python(SAVE_WHEN_STOPPED)},
    "stuck": {"scratch": "1GB", "run": 'touch "$SCRATCHDIR/result"; chmod 500 "$OUTPUT_DIR"'},
    "sweep": {"array": 2, "sweep": {"LR": ["a b", "0.1"]}, "run": 'echo "$LR/$ARRAY_INDEX" | tee seen'},
    "points": {"array": 2, "run": "exit $((ARRAY_INDEX * 4))"},
    "parent": {"array": 2, "run": f"{until('parent-may-end')}\ntouch done"},
    "child": {"after": "parent", "run": "ls ../parent/0/done ../parent/1/done"},
    "orphan": {"after": "never"},
    "restarts": {
        "nodes": 2,
        "time": "22s",
        "requeue": {"max": 1, "warn_before": "12s"},
        "run": python(SAVE_WHEN_WARNED),
    },
    "inside": {"gpus": 1, "scratch": "1GB", **VALUED},
    "refused": {"queue": "nosuch"},
    "vanishes": {"time": "100h"},
    "totals": {"cluster": "totals", "image": CATALOGUE, "gpus": 1, "cpus": 2, "run": 'echo "$NCPUS CPUs"'},
}
STARTED_AT_ONCE = (
    ("child", "parent", "orphan", "never", "talks"),
    ("overrun", "nodes", "one-fails", "stuck", "points"),
    ("stopped", "sweep", "ranks", "totals"),
)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pbs") / "project")
    project.env["HF_TOKEN"] = SECRET
    meta = cluster_keys(HOME) | {"images": {"pytorch": CATALOGUE}}
    totals = {"kind": "pbs", "ssh": "gpuyard-lab", "dir": f"{TOP}/totals", "pbs": {"dialect": "totals"}}
    ssh(f"mkdir {TOP}; cp {SIF} {CATALOGUE}")
    small = {"cluster": "meta", "image": SIF, "memory": "1GB", "time": "5m", "run": "true"}
    project.declare(
        clusters={"meta": meta, "totals": totals | {"modules": ["singularity/3.8.3"]}},
        jobs={name: small | keys for name, keys in JOBS.items()},
    )
    project.up()
    yield project
    for found in json.loads(project.gpuyard("status", "--json").stdout)["runs"]:
        if found["state"] in LIVE:
            project.gpuyard("cancel", found["name"], "--all", check=False)
    ssh(f"chmod -R u+rwx {TOP}; rm -rf {TOP}", check=False)


@pytest.fixture(scope="module")
def ids(stack):
    answers = together(stack, *(("submit", "--json", *names) for names in STARTED_AT_ONCE))
    assert not any(done.returncode for done in answers), [done.said for done in answers]
    # After the rush, so that it has set its handler before the warning comes.
    answers.append(stack.gpuyard("submit", "--json", "restarts"))
    return {name: found["id"] for done in answers for name, found in by_name(done).items()}


def together(stack, *commands):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda words: stack.gpuyard(*words, check=False), commands))


def by_name(done):
    return {found["name"]: found for found in json.loads(done.stdout)["runs"]}


def status(stack, *names):
    return by_name(stack.gpuyard("status", "--json", *names))


def verdict(found):
    return found["state"], found["exit_code"], found["reason"]


ENDINGS = {}


def ended(stack, name):
    """Of a job that runs once. One `status` answers for all that have ended by then."""

    def probe():
        if name not in ENDINGS:
            ENDINGS.update({job: verdict(found) for job, found in status(stack).items() if found["state"] not in LIVE})
        return ENDINGS.get(name)

    return eventually(probe, 120)


def at_home(script):
    return ssh(f"cd {shlex.quote(HOME)}\n{script}")


def rank(name, number):
    return json.loads(at_home(f"cat results/{name}/{number}.json"))


def scratch_of(job_id, node):
    return ssh(f"ls -A /scratch/job_{job_id}", host=node).split()


def test_a_run_of_an_image_whose_path_has_a_colon(stack, ids):
    done = stack.gpuyard("submit", "hello", "--wait")
    assert f"hello@{done.stdout.strip()} succeeded" in done.stderr
    assert "rank 0, local 0\n" in stack.gpuyard("logs", f"hello@{done.stdout.partition('.')[0]}").stdout


def test_logs_follow_a_run_to_its_end(stack, ids):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["gpuyard", "logs", "-f", "talks"], cwd=stack.folder, env=stack.env, **pipes) as follower:
        # This reads up to that line, which must come while the job waits.
        assert "one\n" in follower.stdout
        at_home("touch go-on")
        assert follower.stdout.read() == "two\n"
        assert ("succeeded" in follower.stderr.read(), follower.wait()) == (True, 0)


def test_ranks_meet_and_values_arrive_byte_for_byte_on_both_nodes(stack, ids):
    assert ended(stack, "nodes") == ("succeeded", 0, None)
    first, second = rank("nodes", 0), rank("nodes", 1)
    assert (first["host"], second["host"], first["heard"]) == ("gn1", "gn2", [1])
    for number, seen in enumerate((first["env"], second["env"])):
        expected = {"MASTER_ADDR": "gn1", "MASTER_PORT": first["env"]["MASTER_PORT"], "NNODES": "2"}
        expected |= {"NODE_RANK": str(number)}
        expected |= {f"PET_{name}": value for name, value in expected.items()}
        expected |= {"GPUS_PER_NODE": "2", "WORLD_SIZE": "4", "RUN_ID": ids["nodes"], "RESTART_COUNT": "0"}
        expected |= {"OUTPUT_DIR": f"{HOME}/results/nodes", "PBS_NODENUM": str(number), "HF_TOKEN": SECRET, **VALUES}
        assert {name: seen.get(name) for name in expected} == expected
    assert "hello from gn2" in stack.gpuyard("logs", "nodes").stdout


def test_one_task_for_each_gpu(stack, ids):
    assert ended(stack, "ranks") == ("succeeded", 0, None)
    seen = [rank("ranks", number) for number in range(4)]
    assert seen[0]["heard"] == [1, 2, 3]
    places = [(task["host"], task["env"]["LOCAL_RANK"], task["env"]["OMP_NUM_THREADS"]) for task in seen]
    assert places == [("gn1", "0", "3"), ("gn1", "1", "3"), ("gn2", "0", "3"), ("gn2", "1", "3")]


def test_one_failing_rank_ends_the_job_with_its_status(stack, ids):
    assert ended(stack, "one-fails") == ("failed", 5, "node 1 (gn2) failed with status 5")
    assert "a task on gn2 failed with status 5" in at_home(f"cat logs/{ids['one-fails']}.OU")


def test_the_time_limit(stack, ids):
    assert ended(stack, "overrun") == ("failed", None, "it reached its time limit")


def test_a_cancelled_job_saves_what_both_nodes_write_as_they_stop(stack, ids):
    eventually(lambda: at_home("ls results/stopped || true").split() == ["ready-gn1", "ready-gn2"])
    assert stack.gpuyard("cancel", "stopped").stdout == f"Cancelled stopped@{ids['stopped']}.\n"
    assert ended(stack, "stopped")[0] == "cancelled"
    assert at_home("ls results/stopped").split() == ["last-words-of-gn1", "last-words-of-gn2", "ready-gn1", "ready-gn2"]
    assert [scratch_of(ids["stopped"], node) for node in ("gn1", "gn2")] == [[], []]


def test_scratch_that_cannot_be_copied_out_is_kept(stack, ids):
    assert ended(stack, "stuck")[:2] == ("failed", 1)
    assert f"They are in /scratch/job_{ids['stuck']} on gn1" in at_home(f"cat logs/{ids['stuck']}.OU")
    assert "result" in scratch_of(ids["stuck"], "gn1")


def test_a_sweep_of_arrays(stack, ids):
    assert ended(stack, "sweep") == ("succeeded", 0, None)
    assert sorted(at_home("cat results/sweep/*/*/seen").splitlines()) == ["0.1/0", "0.1/1", "a b/0", "a b/1"]
    log = stack.gpuyard("logs", f"sweep@{ids['sweep']}", "--point", "3").stdout
    assert ("0.1/1\n" in log, "a b" in log) == (True, False)


def test_one_failing_point_fails_its_array(stack, ids):
    assert ended(stack, "points") == ("failed", 4, "1 of 2 points succeeded")


def test_job_wide_totals_under_singularity_3(stack, ids):
    assert ended(stack, "totals") == ("succeeded", 0, None)
    assert "2 CPUs\n" in ssh(f"cat {TOP}/totals/logs/{ids['totals']}.OU")


def test_why_jobs_wait_and_what_becomes_of_those_after_them(stack, ids):
    now = status(stack)
    assert verdict(now["child"]) == ("queued", None, "waiting for the job that it comes after")
    assert now["never"]["reason"].startswith("Can Never Run: Insufficient amount of resource: gpu_cap (sm_90 != ")
    at_home("touch parent-may-end")
    stack.gpuyard("cancel", "never")
    assert ended(stack, "child") == ("succeeded", 0, None)
    assert ended(stack, "never") == ("cancelled", None, None)
    assert ended(stack, "orphan") == ("cancelled", None, "it never ran: the job that it comes after did not succeed")


def test_the_warning_reaches_python_on_both_nodes_and_restarts_are_bounded(stack, ids):
    log = stack.gpuyard("logs", "-f", "restarts").stdout
    assert sorted(line for line in log.splitlines() if line.startswith("warned")) == [
        f"warned in {restart} of {ids['restarts']} on {node}" for restart in (0, 1) for node in ("gn1", "gn2")
    ]
    assert "so it is not queued again" in log
    (only,) = json.loads(stack.gpuyard("status", "--all", "--json", "restarts").stdout)["runs"]
    assert (only["id"], only["state"], only["exit_code"]) == (ids["restarts"], "failed", 9)


def test_exec_gives_the_commands_output_and_status(stack):
    code = "import json, os; print(json.dumps(dict(os.environ))); exit(7)"
    done = stack.gpuyard("exec", "inside", "--", "python3", "-c", code, check=False)
    assert done.returncode == 7, done.said
    seen = json.loads(done.stdout.splitlines()[-1])
    assert {name: seen[name] for name in VALUES} == VALUES
    assert (seen["HF_TOKEN"], seen["SINGULARITY_CONTAINER"]) == (SECRET, SIF)
    assert at_home("find .gpuyard/live -name '*shell*'") == ""


def test_a_shell_on_a_terminal(stack):
    near, far = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far)
    command = ["timeout", "--foreground", "120", "gpuyard", "shell", "inside"]
    with subprocess.Popen(command, cwd=stack.folder, env=stack.env, **streams) as shell:
        os.close(far)
        screen = b""
        while b"$ " not in screen and b"> " not in screen:
            screen += os.read(near, 4096)
        os.write(near, b'[ -t 0 ] && echo "$PBS_ENVIRONMENT on $(uname -n) in $SINGULARITY_CONTAINER"; exit 5\n')
        with suppress(OSError):
            while piece := os.read(near, 4096):
                screen += piece
    os.close(near)
    assert (shell.returncode, f"PBS_INTERACTIVE on gn1 in {SIF}" in screen.decode()) == (5, True), screen


def test_a_job_that_is_refused_or_vanishes_leaves_no_run(stack):
    answers = together(stack, ("submit", "refused"), ("submit", "vanishes"), ("exec", "refused", "--", "true"))
    for done, cause in zip(answers[:2], ("qsub: Unknown queue", "vanished: no queue takes its time"), strict=True):
        assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True), done.said
    assert (answers[2].returncode, answers[2].stderr.splitlines()[-1]) == (170, "qsub: Unknown queue")
    assert status(stack, "refused", "vanishes") == {}


def test_without_history_a_run_keeps_its_status(stack):
    with fault(stack, "history-off"):
        exits, vanishes = together(stack, ("submit", "exits", "--wait", "--json"), ("submit", "vanishes"))
    assert (exits.returncode, verdict(by_name(exits)["exits"])) == (1, ("failed", 3, None))
    assert (vanishes.returncode, "vanished" in vanishes.stderr) == (1, True)


def test_a_server_that_is_down_says_nothing_about_a_job(stack):
    stack.gpuyard("submit", "never")
    with fault(stack, "server-down"):
        answers = together(stack, ("status", "--json"), ("submit", "hello"), ("cancel", "never"))
    assert [(done.returncode, "cannot connect to server" in done.stderr) for done in answers] == [(1, True)] * 3
    assert verdict(by_name(answers[0])["never"]) == ("unknown", None, "the scheduler does not answer")
    assert stack.gpuyard("cancel", "never").stdout.startswith("Cancelled never@")


def test_every_kind_of_script_passes_shellcheck(tmp_path):
    shapes = [{}, {"nodes": 2}, *({"nodes": n, "gpus": g, "launch": "per-gpu"} for n, g in ((1, 1), (1, 2), (2, 2)))]
    everything = {"scratch": "1GB", "setup": "true", "teardown": "true", "mounts": ["/a:/b"], **VALUED}
    extras = [{}, everything | {"requeue": 2}, everything | {"array": 2, "sweep": {"A": [1, 2]}}]
    small = {"cluster": "meta", "image": SIF, "memory": "1GB", "time": "1h"}
    jobs = {f"j{m}{n}": small | a | b | {"run": "true"} for m, a in enumerate(shapes) for n, b in enumerate(extras)}
    jobs["plain"] = jobs["j11"] | {"cluster": "plain"}
    config = {
        "gpuyard:clusters": {"meta": {"site": "metacentrum"}, "plain": {"kind": "pbs", "ssh": "gpuyard-lab"}},
        "gpuyard:jobs": jobs,
        "gpuyard:notebooks": {"lab": small | {"mail": "alice@example.org"}},
    }
    (tmp_path / "stack.yaml").write_text(json.dumps({"config": config}))
    run("gpuyard", "render", "stack.yaml", "--out", "out", cwd=tmp_path)
    scripts = list(tmp_path.glob("out/*/*.sh"))
    assert len(scripts) == len(jobs) + 1
    run("shellcheck", *scripts)
