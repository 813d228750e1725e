"""One job on every kind of cluster, with only `cluster:` changed. Each back end passes the same tests."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.awkward import VALUES
from tests.support.lab import Namespace, eventually, run, ssh
from tests.support.pbs import cluster_keys
from tests.support.podman_hosts import HOSTS, own_corner
from tests.support.project import Project
from tests.support.relay import Relay, ssh_config

KINDS = ["kubernetes", "slurm", "pbs", "podman"]
ALL_REDUCE = """
import json, os, socket, time
env = os.environ
rank, size, address = int(env["RANK"]), int(env["WORLD_SIZE"]), (env["MASTER_ADDR"], int(env["MASTER_PORT"]))
total = (rank + 1) ** 2
if rank == 0:
    server = socket.create_server(("", address[1]))
    peers = [server.accept()[0] for _ in range(size - 1)]
    total += sum(int(peer.recv(9)) for peer in peers)
    for peer in peers:
        peer.send(b"%d" % total)
else:
    while True:
        try:
            peer = socket.create_connection(address)
            break
        except OSError:
            time.sleep(0.2)
    peer.send(b"%d" % total)
    total = int(peer.recv(9))
wanted = json.load(open("values.json"))
report = {name: env.get(name) for name in "RANK LOCAL_RANK NODE_RANK PET_NODE_RANK NNODES GPUS_PER_NODE RUN_ID RESTART_COUNT".split()}
report |= {"sum": total, "host": socket.gethostname(), "wrong": [name for name in wanted if env.get(name) != wanted[name]]}
report["writable"] = os.access(env["OUTPUT_DIR"], os.W_OK)
os.write(1, f"report {json.dumps(report)}\\n".encode())
"""
SECRET = "s3cret's $(x)\n,two"
JOBS = {
    "sum": {"gpus": 2, "launch": "per-gpu", "code": "src", "run": "sum.py", "env": VALUES, "secrets": "HF_TOKEN"},
    "fails": {"run": '[ "$NODE_RANK" = 0 ] || { sleep 2; exit 5; }\nsleep 500'},
    "sleeps": {"run": "echo asleep; exec sleep 500"},
    "later": {"nodes": 1, "run": "true", "after": "sleeps"},
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_corner() as (owner, folder):
        project, namespace = Project(tmp_path_factory.mktemp("contract") / "project"), Namespace(owner, gpus=4)
        image, login = f"localhost:5000/{owner}/python:1", f"lab:{os.environ['LAB_REGISTRY_PASSWORD']}"
        run("podman", "import", Path(os.environ["LAB_HPC_DIR"], "images/python.tar"), image)
        run("podman", "push", "--creds", login, image)
        run("podman", "rmi", image)
        project.env["HF_TOKEN"] = SECRET
        project.write("src/sum.py", ALL_REDUCE)
        project.write("src/values.json", json.dumps(VALUES | {"HF_TOKEN": SECRET}))
        job = {"cluster": KINDS, "image": image, "nodes": 2, "memory": "256MB", "time": "10m"}
        project.declare(
            owner=owner,
            registries={
                "lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}
            },
            clusters={
                "kubernetes": {"kind": "kubernetes", "namespace": owner},
                "slurm": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": f"{folder}/slurm", "modules": "singularity"},
                "pbs": cluster_keys(f"{folder}/pbs"),
                "podman": {"kind": "podman", "hosts": HOSTS, "dir": folder},
            },
            jobs={name: job | keys for name, keys in JOBS.items()},
        )
        try:
            project.up()
            yield project
        finally:
            namespace.remove()
            ssh(f"rm -rf {folder}", check=False)


@pytest.fixture(params=KINDS)
def on(request):
    return ("--cluster", request.param)


def test_ranks_on_two_nodes_meet_and_compute_the_same_sum(stack, on):
    run_id = stack.submit("sum", *on)
    followed = stack.gpuyard("logs", "-f", "sum", *on)
    reports = sorted(
        map(json.loads, re.findall(r"report (\{.*\})", followed.stdout)), key=lambda report: report["RANK"]
    )
    hosts = [report.pop("host") for report in reports]
    assert reports == [
        {"RANK": str(rank), "LOCAL_RANK": str(rank % 2), "NODE_RANK": str(rank // 2), "PET_NODE_RANK": str(rank // 2)}
        | {"NNODES": "2", "GPUS_PER_NODE": "2", "RUN_ID": run_id, "RESTART_COUNT": "0"}
        | {"sum": 30, "wrong": [], "writable": True}
        for rank in range(4)
    ], followed.said
    assert hosts[0] == hosts[1] != hosts[2] == hosts[3]
    assert stack.runs("sum", *on) == [
        {"name": "sum", "cluster": on[1], "id": run_id, "state": "succeeded", "reason": None, "exit_code": 0}
    ]


def test_one_failing_node_stops_the_other_and_is_named(stack, on):
    done = stack.gpuyard("submit", "--wait", "--json", "fails", *on, check=False, timeout=200)
    (found,) = json.loads(done.stdout)["runs"]
    assert (done.returncode, found["state"], found["exit_code"]) == (1, "failed", 5)
    assert re.fullmatch(r"node 1 \(.+\) failed with status 5", found["reason"])


def test_cancel_ends_a_run_its_log_and_the_job_that_waits_for_it(stack, on):
    stack.submit("sleeps", "later", *on)
    with stack.in_background("logs", "-f", "sleeps", *on) as log:
        assert any("asleep" in line for line in log.stdout)
        assert {found["name"]: found["state"] for found in stack.runs("sleeps", "later", *on)} == {
            "sleeps": "running",
            "later": "queued",
        }
        stack.gpuyard("cancel", "sleeps", *on)
        assert log.wait(100) == 0
    eventually(lambda: [found["state"] for found in stack.runs("sleeps", "later", *on)] == ["cancelled"] * 2, 100)
    assert "asleep" in stack.gpuyard("logs", "sleeps", *on).stdout


def test_one_table_has_every_cluster_and_one_that_is_down_hides_no_other(stack, tmp_path):
    assert "Add `--cluster kubernetes` or" in stack.gpuyard("submit", "sum", check=False).said
    (relay := Relay()).close()
    stack.env["GPUYARD_SSH_CONFIG"] = ssh_config(tmp_path, relay.port)
    stack.config["clusters"]["slurm"]["ssh"] = "relayed"
    stack.save()
    done = stack.gpuyard("status", "sum", check=False)
    rows = [row.split() for row in done.stdout.splitlines()[1:]]
    assert [(row[1], row[3]) for row in rows] == [
        (kind, "unknown" if kind == "slurm" else "succeeded") for kind in KINDS
    ]
    assert (done.returncode, "cluster `slurm`: relayed does not answer" in done.stderr) == (1, True)
