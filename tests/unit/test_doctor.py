"""Each of doctor's checks both ways, on a machine of stand-ins. Those that need real servers are in tests/e2e."""

import http.server
import json
import socket
import subprocess
import threading

import pytest

from gpuyard.doctor.examination import examine
from gpuyard.remote.logins import Login
from tests.support.stand_ins import stand_ins  # noqa: F401

PULUMI = 'case $* in *version) echo v3.200.0 ;; *export*) cat ~/state ;; *"config get"*) echo right ;; esac'
WORKING = {
    "pulumi": PULUMI,
    "df": "echo '/dev/a b 90000000 1 50000000 1% /my 5 disks'",
    "squeue": "",
    "qselect": "",
    "scontrol": "echo PartitionName=gpu State=UP",
    "sacctmgr": "echo lab",
    "apptainer": "echo apptainer version 1.4.5",
    "podman": "case $1 in --version) echo podman version 4.3.1 ;; info) echo v2 true ;; esac",
    "loginctl": "echo yes",
}
SLURM = "kind: slurm, ssh: local, account: LAB, queues: {gpu: {}}, images: {torch: ~/state}"
PODMAN = "kind: podman, hosts: local, gpu_resource: none.example/gpu"


def stack(cluster=SLURM, job="image: torch", more=""):
    return f"gpuyard:clusters:\n  c: {{{cluster}}}\ngpuyard:jobs:\n  train: {{run: x, time: 1h, {job}}}\n{more}"


@pytest.fixture
def machine(request, monkeypatch, tmp_path):
    made = request.getfixturevalue("stand_ins")
    made.write(**WORKING)
    (made.home / "state").write_text('{"deployment": {}}')
    monkeypatch.setenv("PULUMI_BACKEND_URL", f"file://{tmp_path}/state?no_tmp_dir=true")
    return made


@pytest.fixture
def doctor(machine, plan_of):
    def run(text=None, clusters=True):
        plan = plan_of(text or stack())
        found = examine(plan, "dev", list(plan.stack.clusters.values()) if clusters else [])
        checks = [check for _, checks in found for check in checks]
        assert all(check.fix for check in checks if check.state in ("failed", "warning"))
        return checks

    return run


def amiss(checks):
    return [(check.name, check.state) for check in checks if check.state != "ok"]


def said(checks):
    return " ".join(f"{check.detail} {check.fix}" for check in checks if check.state != "ok")


def test_a_sound_stack_passes_and_nothing_changes(machine, doctor):
    before, checks = sorted(machine.home.rglob("*")), doctor()
    names = "pulumi file lock pending login folder space scheduler queue account runtime catalogue image"
    assert ([check.name for check in checks], amiss(checks)) == (names.split(), [])
    assert sorted(machine.home.rglob("*")) == before


@pytest.mark.parametrize(
    ("commands", "found", "words"),
    [
        ({"pulumi": None}, [("pulumi", "failed"), ("state", "skipped")], "get.pulumi.com"),
        ({"pulumi": PULUMI.replace("200", "99")}, [("pulumi", "failed")], "3.99.0 is older"),
        ({"pulumi": "echo no stack named >&2; exit 1"}, [("pulumi", "failed"), ("state", "failed")], "stack init dev"),
        ({"tar": None}, [("login", "failed")], "lacks tar"),
        ({"df": "echo /dev/a 9 1 524288 99% /"}, [("space", "failed")], "0.5 GB"),
        ({"df": "echo /dev/a 9 1 5242880 99% /"}, [("space", "warning")], "5.0 GB"),
        ({"df": "exit 1"}, [("space", "warning")], "doesn't say"),
        ({"squeue": None}, [("scheduler", "failed")], "no slurm commands"),
        ({"squeue": "echo Unable to contact >&2; exit 1"}, [("scheduler", "failed")], "Unable to contact"),
        ({"scontrol": "echo PartitionName=gpus State=UP"}, [("queue", "failed")], "Did you mean `gpus`"),
        ({"scontrol": "echo PartitionName=gpu State=DOWN"}, [("queue", "failed")], "is DOWN"),
        ({"scontrol": "exit 1"}, [("queue", "skipped")], "doesn't list"),
        ({"sacctmgr": "echo physics"}, [("account", "failed")], "physics"),
        ({"sacctmgr": "exit 1"}, [("account", "skipped")], "doesn't say"),
        ({"apptainer": None}, [("runtime", "failed")], "`modules`"),
        ({"apptainer": "echo no loop devices >&2; exit 1"}, [("runtime", "failed")], "no loop devices"),
    ],
)
def test_a_faulty_command(machine, doctor, commands, found, words):
    machine.write(**commands)
    checks = doctor()
    assert amiss(checks) == found
    assert words in said(checks)


@pytest.mark.parametrize(
    ("text", "found", "words"),
    [
        (stack(SLURM + ", dir: ~/state/below"), [("folder", "failed")], "can't be made"),
        (stack(SLURM + ", dir: $UNSET_HERE/x"), [("folder", "failed")], "UNSET_HERE"),
        (stack(SLURM.replace("~/state", "~/gone")), [("catalogue", "warning"), ("image", "failed")], "~/gone"),
        (stack(job="image: torch, modules: [cuda]"), [("runtime", "failed")], "module"),
        (stack(SLURM + ", runtime: singularity, sif: {pull: job}"), [("runtime", "warning")], "No singularity"),
        (stack(job="image: torch, gpus: many"), [("file", "failed")], "gpuyard check"),
        ("gpuyard:clusters: {c: {kind: podman}}", [("file", "failed"), ("login", "failed")], "no address"),
    ],
)
def test_a_faulty_key(doctor, text, found, words):
    checks = doctor(text)
    assert amiss(checks) == found
    assert words in said(checks)


def test_pbs(machine, doctor):
    text = stack(SLURM.replace("slurm", "pbs"))
    assert amiss(doctor(text)) == []
    machine.write(qselect="echo cannot connect to server >&2; exit 1")
    assert amiss(doctor(text)) == [("scheduler", "failed")]


@pytest.mark.parametrize(
    ("commands", "gpus", "found"),
    [
        ({}, 0, [("cdi", "warning")]),
        ({}, 1, [("cdi", "failed")]),
        ({"loginctl": "echo no"}, 0, [("linger", "failed"), ("cdi", "warning")]),
        ({"loginctl": None}, 0, [("linger", "warning"), ("cdi", "warning")]),
        ({"podman": None}, 0, [("runtime", "failed")]),
        ({"podman": WORKING["podman"].replace("4.3.1", "3.4.4")}, 0, [("runtime", "failed"), ("cdi", "warning")]),
        ({"podman": f"[ $1 != image ] && {WORKING['podman']}"}, 0, [("cdi", "warning"), ("image", "failed")]),
    ],
)
def test_a_podman_host(machine, doctor, commands, gpus, found):
    machine.write(**commands)
    assert amiss(doctor(stack(PODMAN, f"image: 'localhost/own:1', gpus: {gpus}"))) == found


@pytest.mark.parametrize(
    ("cluster", "image", "tools"),
    [
        ("kind: slurm, ssh: far", "pip: x", ["ssh", "podman", "apptainer"]),
        ("kind: slurm, ssh: local, sif: {build: login}", "pip: x", ["podman"]),
        ("kind: slurm, ssh: local", "pip: x, build_on: far", []),
        ("kind: slurm, ssh: local", "", []),
        ("kind: podman, hosts: far", "pip: x", ["ssh"]),
        ("kind: kubernetes", "", ["kubectl"]),
    ],
)
def test_only_the_tools_that_the_stack_needs(machine, doctor, cluster, image, tools):
    own = "own" if "kubernetes" not in cluster else "'python:3'"
    text = stack(cluster, f"image: {own}", f"gpuyard:images:\n  own: {{from: 'python:3', {image}}}" * (own == "own"))
    every = ["ssh", "podman", "apptainer", "kubectl"]
    machine.write(**dict.fromkeys(every, ""))
    assert amiss(doctor(text, clusters=False)) == []
    machine.write(**dict.fromkeys(every))
    assert amiss(doctor(text, clusters=False)) == [(tool, "failed") for tool in tools]


def test_cancel_is_advised_only_for_a_lock_whose_process_is_gone(machine, doctor, tmp_path):
    lock = tmp_path / "state/.pulumi/locks/organization/gpuyard/stack/1.json"
    lock.parent.mkdir(parents=True)

    def held_by(pid, host=None):
        lock.write_text(json.dumps({"pid": pid, "hostname": host or socket.gethostname(), "username": "ann"}))
        return doctor(clusters=False)

    (tmp_path / "pulumi").symlink_to(machine.bin / "cat")
    with subprocess.Popen([tmp_path / "pulumi"], stdin=subprocess.PIPE) as running:
        checks = held_by(running.pid)
        assert (amiss(checks), "cancel" in said(checks)) == ([("lock", "warning"), ("pending", "skipped")], False)
    assert "has ended. Run `pulumi cancel -y -s dev`" in said(held_by(running.pid))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as unrelated:
        assert "has ended" in said(held_by(unrelated.pid))
    assert "Run `ps -p 7` on laptop. Only if" in said(held_by(7, "laptop"))
    lock.write_text("{")
    assert amiss(doctor(clusters=False)) == [("lock", "failed")]


class Registry(http.server.BaseHTTPRequestHandler):
    """Has the tag 1 of anything, for ann with the password `right`."""

    def answer(self):
        given = self.headers.get("Authorization")
        is_right = given == f"Basic {Login('ann', 'right').entry()['auth']}"
        self.server.refused += bool(given and not is_right)
        self.send_response(401 if not is_right else 200 if self.path.endswith(("/v2/", "/1")) else 404)
        self.send_header("Docker-Content-Digest", "sha256:abc")
        self.end_headers()

    do_GET = do_HEAD = answer  # noqa: N815


@pytest.fixture
def registry():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    server.refused, server.host = 0, f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def pulling(registry, keys, tag=1):
    declared = f"gpuyard:registries:\n  r: {{url: '{registry.host}', {keys}}}" if keys is not None else ""
    jobs = "".join(f"  {name}: {{run: x, time: 1h, image: '{registry.host}/{name}:{tag}'}}\n" for name in "ab")
    return stack(more=jobs + declared)


def test_a_registrys_login_is_tried_once(registry, doctor, monkeypatch):
    login, unseen = "username: ann, password_secret: TOKEN", [("image", "skipped")] * 2
    assert "TOKEN has no value" in said(doctor(pulling(registry, login)))
    assert amiss(doctor(pulling(registry, ""))) == [("login", "failed"), *unseen]
    assert amiss(doctor(pulling(registry, "pull_secret: theirs"))) == [("login", "skipped"), *unseen]
    monkeypatch.setenv("TOKEN", "wrong")
    assert (amiss(doctor(pulling(registry, login))), registry.refused) == ([("login", "failed"), *unseen], 1)
    stored = f"{login}}}\ngpuyard:secrets: {{TOKEN: {{secure: x}}"
    assert amiss(doctor(pulling(registry, stored))) == []
    assert amiss(doctor(pulling(registry, stored, tag=2))) == [("image", "failed")] * 2


def test_a_registry_that_the_stack_does_not_declare(machine, registry, doctor):
    for password, found in (("right", []), ("wrong", [("image", "failed")] * 2)):
        (machine.home / "auth.json").write_text(json.dumps({"auths": {registry.host: Login("ann", password).entry()}}))
        assert amiss(doctor(pulling(registry, None))) == found
    assert registry.refused == 1
    registry.shutdown()
    registry.server_close()
    assert amiss(doctor(pulling(registry, None))) == [("image", "warning")] * 2
    assert "does not answer" in said(doctor(pulling(registry, ""), clusters=False))
