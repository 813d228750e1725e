"""Mistakes that only the cluster can show, rehearsals, and the reasons for failures, on every kind of cluster."""

import json
import sys
from contextlib import contextmanager

import pytest

from tests.support.every_kind import KINDS, on_every_kind
from tests.support.hosts import small_disk
from tests.support.lab import REPOSITORY, SIF, eventually, run, ssh

TRAIN = """import os, sys, time
try:
    import apex
except ImportError:
    pass
is_rehearsal = "GPUYARD_REHEARSAL" in os.environ
print("rehearsing" if is_rehearsal else "for real", os.environ["LR"], sys.argv[1:], "PARENT_OUTPUT_DIR" in os.environ)
time.sleep(500 * is_rehearsal * (os.environ["LR"] == "1"))
{"1": 1}[os.environ["LR"]]
"""
JOBS = {
    "train": {"code": "src", "env": {"LR": "1"}, "run": "python3 train.py"},
    "wrong": {"code": "src", "run": "python3 wrong.py --config /opt/absent.yaml --lr $LRR\n", "env": {"LR": "1"}},
}
FILES = {"src/train.py": TRAIN, "src/wrong.py": "import json\nimport absent.inner\n", "src/net.py": "import torch\n"}
SLURM = ("--cluster", "slurm")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with on_every_kind(tmp_path_factory.mktemp("mistakes"), JOBS, FILES) as project:
        del project.env["GPUYARD_NO_PREFLIGHT"]
        yield project


@pytest.fixture(params=KINDS)
def on(request):
    return ("--cluster", request.param)


def as_json(stack, *words):
    return json.loads(stack.gpuyard(*words, "--json", check=False).stdout)


def refusal(stack, *settings, on=SLURM):
    done = stack.gpuyard("run", "train", *on, "--detach", *(f"--set={each}" for each in settings), check=False)
    assert (done.returncode, done.stdout) == (1, ""), done.said
    return done.stderr


def test_preflight_looks_from_inside(stack, on):
    found = as_json(stack, "preflight", "wrong", *on)["findings"]
    expected = {("missing-package", "error"), ("unset-variable", "error")}
    # Only the nodes might have that folder, and a login node can't tell.
    expected |= {("missing-input", "error")} if on[1] in ("podman", "kubernetes") else set()
    assert {(each["rule"], each["severity"]) for each in found} == expected
    assert [(each["file"], each["line"]) for each in found if each["rule"] == "missing-package"] == [
        ("src/wrong.py", 2)
    ]


def test_run_stops_and_submit_goes_on_and_why_says_the_same(stack):
    assert "was not submitted" in stack.gpuyard("run", "wrong", *SLURM, check=False).stderr
    assert stack.runs("wrong") == []
    assert "imports absent" in stack.gpuyard("submit", "wrong", *SLURM, "--wait", check=False).stderr
    assert (
        "Python could not import something: absent"
        in stack.gpuyard("run", "wrong", *SLURM, "--no-preflight", check=False).stderr
    )
    assert "missing import: absent" in stack.gpuyard("status", "wrong").stdout


def test_a_rehearsal_that_is_still_running_passes(stack, on):
    done = stack.gpuyard("run", "train", *on, "--rehearse", "3s", "--", "a b")
    lines = [line for line in done.stdout.splitlines() if "False" in line or "True" in line]
    assert lines == ["rehearsing 1 ['a b'] False", "for real 1 ['a b'] False"]
    assert ("Rehearsing for 3s" in done.stderr, "MB of 256MB" in done.stderr) == (True, True)


def test_a_failed_rehearsal_ends_the_real_run_with_no_client(stack, on):
    settings = ("--set=sweep.LR=[2, 3]", "--set=rehearse=1m")
    real = "train@" + stack.gpuyard("run", "train", *on, *settings, "--detach").stdout.strip()
    eventually(lambda: stack.runs(real, *on)[0]["state"] not in ("queued", "running"), 90)
    record = as_json(stack, "show", real, *on)
    assert (record["state"], record["started"]) == ("cancelled", None)
    assert as_json(stack, "why", real, *on)["sign"] == "parent-failed"
    why = as_json(stack, "why", f"train@{record['after']['train']}", *on)
    assert (why["cause"], why["lines"][-1]) == ("Its program raised KeyError: '2'.", "KeyError: '2'")


def test_inputs_mounts_and_outputs(stack):
    top = f"{stack.dir}/inputs"
    ssh(
        f"mkdir -p {top}/data {top}/closed && echo 1 | tee {top}/data/a.csv {top}/data/b.csv && chmod 0 {top}/data/b.csv && chmod 555 {top}/closed"
    )
    mounted = f"mounts={top}/data:/data:ro"
    assert "[not-mounted]" in refusal(stack, f"run=python3 train.py --data {top}/data/a.csv")
    assert "[unreadable-input]" in refusal(stack, mounted, "run=python3 train.py --data /data/b.csv")
    assert "[missing-input]" in refusal(stack, f"mounts={top}/purged:/data:ro")
    assert "[missing-input]" in refusal(stack, "image=", f"env.D={top}/data", "run=python3 train.py --data=$D/c.csv")
    assert "[unwritable-output]" in refusal(stack, f"output={top}/closed/results")
    with small_disk(f"{top}/full", "64k"):
        ssh(f"head -c 1M /dev/zero >{top}/full/cache || true")
        assert "[no-room]" in refusal(stack, f"output={top}/full/results")
    with small_disk(f"{top}/crowded", "1g,nr_inodes=4"):
        ssh(f"touch {top}/crowded/{{1..4}} || true")
        assert "[no-room]" in refusal(stack, f"output={top}/crowded/results")


def test_what_only_the_nodes_or_setup_have_is_no_finding(stack):
    for settings in (
        ("mounts=/local/ssd:/data:ro", "run=python3 train.py --data /data/a.csv --input /nvme/a.csv"),
        ("setup=true", f"run=theirs --data {stack.dir}/made.csv $MADE"),
    ):
        done = stack.gpuyard("run", "train", *SLURM, "--detach", *(f"--set={each}" for each in settings))
        assert done.stderr.startswith("Submitted"), done.stderr


def test_programs_modules_and_pytorch(stack):
    assert "has no command `torchrun`" in refusal(stack, "run=torchrun train.py")
    assert "in place of `conda activate" in refusal(stack, "run=conda activate mine")
    assert "[missing-module]" in refusal(stack, "modules=absent/1")
    torch = f"{stack.dir}/slurm/packages/torch"
    ssh(
        f"mkdir -p {torch}; echo 'open(\"{torch}/imported\", \"w\")' >{torch}/__init__.py; echo 'cuda = None' >{torch}/version.py"
    )
    assert "[cpu-build]" in refusal(stack, "gpus=1", f"pythonpath={torch}/..", "run=python3 net.py")
    assert "imported" not in ssh(f"ls {torch}")


def test_what_was_built_for_another_system(stack):
    top = f"{stack.dir}/slurm/foreign"
    ssh(f"""mkdir -p {top}/torch; cd {top}; touch torch/__init__.py; echo "cuda = '13.0'" >torch/version.py
    LC_ALL=C sed 's/GLIBC_2\\.34/GLIBC_9.34/' /usr/bin/ls >solver; chmod +x solver
    python3 -c 'sif = open("{SIF}", "rb").read(); open("arm.sif", "wb").write(sif[:32768].replace(b"02\\0", b"04\\0") + sif[32768:])'""")
    assert (
        "needs GLIBC_9.34"
        in stack.gpuyard(
            "run", "train", *SLURM, "--detach", "--set=image=", f"--set=env.PATH={top}:${{PATH}}", "--set=run=solver"
        ).stderr
    )
    assert "[image-platform]" in refusal(stack, f"image={top}/arm.sif")
    assert "has a PyTorch for CUDA 13.0" in refusal(stack, "gpus=V100:1", f"pythonpath={top}", "run=python3 net.py")


@contextmanager
def as_administrator(do, undo):
    enter = (REPOSITORY / "tests/lab/lab", "enter", "login", "sh", "-ec")
    run(*enter, do)
    try:
        yield
    finally:
        run(*enter, undo)


def test_what_slurm_would_refuse_or_never_start(stack):
    assert "Did you mean `mst000000`?" in refusal(stack, "account=mst00000")
    assert "Requested node configuration is not available" in refusal(stack, "gpus=9")
    assert "Ask for at most 30m" in refusal(stack, "queue=gtest", "time=1h")
    name = stack.owner
    with as_administrator(f"sacctmgr -i add qos {name} MaxTRES=cpu=2", f"sacctmgr -i delete qos {name}"):
        assert f"more `cpus` than the QOS {name} allows" in refusal(stack, f"directives.qos={name}", "cpus=4")
    maintenance = (
        f"scontrol create reservation={name} start=now+95hours duration=600 flags=maint,ignore_jobs nodes=ALL user=root"
    )
    with as_administrator(maintenance, f"scontrol delete reservation={name}"):
        said = stack.gpuyard("run", "train", *SLURM, "--detach", "--set=queue=gp4d", "--set=time=4d").stderr
        stack.gpuyard("cancel", "train", *SLURM, "--all", check=False)
    assert "With `time: 94h" in said


def test_a_run_that_can_never_start(stack):
    stack.gpuyard("run", "train", *SLURM, "--detach", "--no-preflight", "--set=queue=gtest", "--set=time=1h")
    eventually(lambda: as_json(stack, "why", "train", *SLURM)["can_start"] is False)
    stack.gpuyard("cancel", "train", *SLURM, "--all")


def test_the_live_quota_of_a_namespace(stack):
    assert "than the quota's 4" in refusal(stack, "gpus=5", on=("--cluster", "kubernetes"))


def test_host_memory_and_the_time_limit_are_told_apart(stack):
    on = ("--cluster", "kubernetes")
    said = stack.gpuyard("run", "train", *on, "--set=run=python3 -c 'b\"x\" * (600 << 20)'", check=False).stderr
    assert "Try `memory: 512MB`" in said
    said = stack.gpuyard("run", "train", "--cluster=podman", "--set=time=2s", "--set=run=sleep 60", check=False).stderr
    assert "It reached its time limit" in said


@pytest.mark.parametrize(
    ("cluster", "command", "sign"),
    [
        (
            "slurm",
            "python3 -m pip install --retries 1 -i http://packages.invalid --trusted-host packages.invalid --target packages timm",
            "offline",
        ),
        (
            "here",
            f"HF_HUB_OFFLINE=1 {sys.executable} -c 'import huggingface_hub as hub; hub.snapshot_download(\"a/b\")'",
            "offline",
        ),
        ("here", "python3 -c 'import pickle; pickle.loads(pickle.dumps(list(range(99)))[:50])'", "bad-checkpoint"),
    ],
    ids=["installing with no internet", "a model that is not cached", "half a checkpoint"],
)
def test_what_only_a_rehearsal_shows(stack, cluster, command, sign):
    on = ("--cluster", cluster)
    stack.gpuyard("run", "train", *on, "--set=image=", f"--set=run={command}", "--rehearse=1m", check=False)
    *_, rehearsal, real = stack.runs("--all", "train", *on)
    assert (as_json(stack, "why", f"train@{rehearsal['id']}", *on)["sign"], real.get("started")) == (sign, None)


def test_a_taken_port_a_purged_folder_of_logs_and_the_users_own_packages_harm_nothing(stack):
    ssh(f"rm -rf {stack.dir}/slurm/logs")
    holder = (
        "import socket, sys, time; held = [socket.create_server(('', int(p))) for p in sys.argv[1:]]; time.sleep(15)"
    )
    upcoming = int(ssh("scontrol show config | awk '/NEXT_JOB_ID/ {print $3}'"))
    ssh(f'python3 -c "{holder}" {20000 + upcoming % 10000} </dev/null >/dev/null 2>&1 &', "gn2", check=False)
    program = "import os, site, socket; socket.create_server(('', int(os.environ['MASTER_PORT']))); print(site.ENABLE_USER_SITE)"
    done = stack.gpuyard("run", "train", *SLURM, "--set=directives.nodelist=gn2", f'--set=run=python3 -c "{program}"')
    assert done.stdout == "False\n"


def test_where(stack):
    stack.config["clusters"]["twcc"] = {
        "site": "twcc",
        "ssh": "gpuyard-lab",
        "account": "lab",
        "dir": f"{stack.dir}/twcc",
    }
    stack.config["clusters"]["twcc"]["images"] = stack.config["clusters"]["slurm"]["images"]
    stack.config["jobs"]["train"] |= {"gpus": 1, "time": "2h"}
    stack.save()
    places = {(each["cluster"], each["queue"]): each for each in as_json(stack, "where", "train")["places"]}
    short, long = places["twcc", "gtest"], places["twcc", "gp1d"]
    assert (short["fits"], "30m" in short["note"], long["fits"], long["cost"]["unit"]) == (False, True, True, "NTD")
    assert (0 < long["free_gpus"] <= 16, long["guessed_start_s"] >= 0, places["kubernetes", None]["free_gpus"]) == (
        True,
        True,
        4,
    )
    assert places["slurm", None]["past_waits"]["runs"] > 0
    assert "START (A GUESS)" in stack.gpuyard("where", "train").stdout
