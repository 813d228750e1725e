"""Jobs on Kubernetes, for a student who is admin of one namespace. The tests share one stack, and run in order."""

import json
import os
import secrets
import time
from types import SimpleNamespace

import pytest
import requests

from gpuyard.execution.run import PARENT_FAILED, TIME_LIMIT, failure_on
from tests.support.awkward import VALUES
from tests.support.lab import BASE_IMAGE, REPOSITORY, Namespace, eventually, registry, run
from tests.support.project import Project

SECRET = "it's $(secret) one"
CODE_MARK = "first-version-of-the-code"
REPORT = f"""\
import json, os, socket, helper
socket.gethostbyname(os.environ["MASTER_ADDR"])
seen = dict(os.environ, shm=os.statvfs("/dev/shm").f_blocks * 4096, mark="{CODE_MARK}", cwd=os.getcwd())
json.dump(seen, open(os.environ["SCRATCHDIR"] + "/rank" + os.environ["RANK"] + ".json", "w"))
"""
JOBS = {
    "facts": {
        "nodes": 2,
        "gpus": 2,
        "launch": "per-gpu",
        "code": "src",
        "run": "report.py",
        "pythonpath": "lib",
        "scratch": "16MB",
        "shm_size": "128MB",
        "secrets": ["HF_TOKEN"],
        "env": VALUES | {"PATH": "/extra:${PATH}", "LOGS": "${OUTPUT_DIR}/logs"},
        "sweep": {"LR": ["0.1", "a $(b)"]},
    },
    "grid": {"args": ["sh", "-c", 'echo "$ARRAY_INDEX $RUN_ID" >>seen'], "array": 2, "submit": "on-change"},
    "parent": {"run": "echo serving; python3 -m http.server 8000 & until [ -e go ]; do sleep 0.2; done", "ports": 8000},
    "child": {
        "gpus": 4,
        "after": "parent",
        "queue": "lab",
        "code": "src",
        "run": "cat version.txt ../../results/parent/go",
    },
    "broken": {"nodes": 2, "run": 'echo "node $NODE_RANK was here"; [ $NODE_RANK = 0 ] && sleep 600; sleep 2; exit 7'},
    "slow": {"time": "2s", "run": "echo started; sleep 600"},
    "greedy": {"gpus": 5, "time": "2s", "run": "true"},
    "orphan": {"after": "slow", "run": "true"},
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    namespace = Namespace(f"t{secrets.token_hex(4)}", gpus=4)
    stack = Project(tmp_path_factory.mktemp("jobs") / "project", older_cli=True)
    stack.env["HF_TOKEN"] = SECRET
    for name, text in {"report.py": REPORT, "lib/helper.py": "", "version.txt": "one\n"}.items():
        stack.write(f"src/{name}", text)
    # With a digest and one pull secret for all, each `up` has a third fewer resources.
    image = f"{BASE_IMAGE}@{registry('HEAD', 'lab/base/manifests/latest').headers['Docker-Content-Digest']}"
    login = {"username": os.environ["LAB_REGISTRY_USER"], "password": os.environ["LAB_REGISTRY_PASSWORD"]}
    pull_secret = ("secret", "docker-registry", "lab", "--from-file=.dockerconfigjson=/dev/stdin")
    namespace.kubectl("create", *pull_secret, input=json.dumps({"auths": {"localhost:5000": login}}))
    stack.declare(
        clusters={"kube": {"kind": "kubernetes", "namespace": namespace.name}},
        registries={"lab": {"url": "localhost:5000", "pull_secret": "lab"}},
        jobs={name: {"image": image, **keys} for name, keys in JOBS.items()},
        notebooks={"explore": {"image": image, "idle_timeout": "8s", "storage": "1GB", "code": "src"}},
    )
    try:
        first_up = stack.up("--diff")
        # Side by side, since most of each test is waiting.
        stack.submit("facts", "greedy", "broken", "slow", "orphan", "parent", "child")
        yield SimpleNamespace(stack=stack, namespace=namespace, first_up=first_up)
    finally:
        namespace.remove()


def ended(stack, *names):
    """The latest run of each."""

    def all_ended():
        runs = {run["name"]: run for run in stack.runs(*names)}
        return runs if all(run["state"] not in ("queued", "running") for run in runs.values()) else time.sleep(1)

    return {name: (run["state"], run["exit_code"], run["reason"]) for name, run in eventually(all_ended, 240).items()}


def code_versions(namespace):
    return [name for name in namespace.names("configmaps") if "/code." in name]


def test_every_task_of_every_point_gets_what_a_job_can_rely_on(lab):
    stack = lab.stack
    # The quota holds one point, and the two must not take half each.
    assert ended(stack, "facts") == {"facts": ("succeeded", 0, "2 of 2 points succeeded")}
    stack.gpuyard("fetch", "facts")
    results = stack.folder / "results/facts"
    plain, awkward = sorted(results.iterdir())
    assert (plain.name, sorted(path.name for path in awkward.iterdir())) == (
        "LR=0.1",
        [f"rank{n}.json" for n in range(4)],
    )
    seen = json.loads((awkward / "rank3.json").read_text())
    wanted = VALUES | {
        **{"RANK": "3", "LOCAL_RANK": "1", "NODE_RANK": "1", "NNODES": "2", "GPUS_PER_NODE": "2", "WORLD_SIZE": "4"},
        **{"PET_NODE_RANK": "1", "PET_NNODES": "2", "PET_NPROC_PER_NODE": "2", "PET_MASTER_PORT": seen["MASTER_PORT"]},
        **{"RUN_ID": "1", "RESTART_COUNT": "0", "ARRAY_INDEX": "1", "LR": "a $(b)", "HF_TOKEN": SECRET},
        **{"PET_MASTER_ADDR": seen["MASTER_ADDR"], "LOGS": f"/results/facts/{awkward.name}/logs"},
        **{"shm": 128 << 20, "cwd": seen["CODE_DIR"]},
    }
    assert {name: seen[name] for name in wanted} == wanted
    assert seen["PATH"].startswith("/extra:/usr/local/sbin")
    kept = lab.first_up.said + stack.stored_text()
    archive = lab.namespace.get(code_versions(lab.namespace)[0])["binaryData"]["code.tar.gz"]
    assert [text for text in ("secret) one", CODE_MARK, archive[40:100]) if text in kept] == []


def test_failures_name_their_cause_and_keep_their_logs(lab):
    stack = lab.stack
    assert ended(stack, "broken", "slow", "orphan") == {
        "broken": ("failed", 7, failure_on(1, "lab-node", 7)),
        "slow": ("failed", None, TIME_LIMIT),
        "orphan": ("cancelled", None, PARENT_FAILED),
    }
    assert (
        stack.gpuyard("logs", "broken").stdout == "==> node 1 <==\nnode 1 was here\n==> node 0 <==\nnode 0 was here\n"
    )
    assert stack.gpuyard("logs", "slow").stdout == "started\n"
    # It has waited for longer than its `time`.
    (greedy,) = stack.runs("greedy")
    assert (greedy["state"], greedy["reason"].partition(",")[0]) == ("queued", "exceeded quota: gpus")
    stack.gpuyard("cancel", "greedy")
    assert ended(stack, "greedy") == {"greedy": ("cancelled", None, None)}


def test_a_run_that_waits_holds_no_gpu_and_keeps_its_code_through_an_up_that_renames_the_cluster(lab):
    stack, namespace = lab.stack, lab.namespace
    waiting = {"running", "waiting for parent@1"}
    eventually(lambda: {run["reason"] or run["state"] for run in stack.runs("parent", "child")} == waiting)
    assert namespace.get("quota", "gpus")["status"]["used"] == {"requests.nvidia.com/gpu": "0"}
    eventually(lambda: stack.runs("explore")[0]["reason"] == "it was idle")
    lasting = ("secret/explore", "deployment/explore", "cronjob/child", "secret/facts.job")
    before = [item["metadata"]["uid"] for item in namespace.get(*lasting)["items"]]

    namespace.kubectl("patch", "cronjob", "slow", "-p", '{"spec": {"suspend": false}}')
    stack.write("src/version.txt", "two\n")
    for name in ("slow", "child"):
        assert "is behind the stack file, or was edited" in stack.gpuyard("submit", name, check=False).stderr
    stack.config["notebooks"]["explore"]["idle_timeout"] = "1h"
    stack.declare(clusters={"renamed": stack.config["clusters"]["kube"]})
    assert {op for op, _, _ in stack.up().steps} == {"update"}
    assert [item["metadata"]["uid"] for item in namespace.get(*lasting)["items"]] == before
    assert namespace.get("cronjob", "slow")["spec"]["suspend"]
    assert len(json.loads(stack.gpuyard("clean", "--json").stdout)["held"]) == 1

    with stack.in_background("open", "parent") as opened:
        assert "Directory listing" in requests.get(opened.stdout.readline().strip()).text
    with stack.in_background("logs", "-f", "child") as following:
        stack.gpuyard("exec", "parent", "--", "sh", "-c", "echo handed over >go", check=False)
        assert (following.stdout.read(), following.wait()) == ("one\nhanded over\n", 0)
    assert namespace.get("job", "child-run1")["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "lab"
    assert len(json.loads(stack.gpuyard("clean", "--json").stdout)["removed"]) == len(code_versions(namespace)) == 1


def test_up_submitted_once_and_a_command_gets_a_pod_of_its_own(lab):
    assert [(run["id"], run["state"]) for run in lab.stack.runs("--all", "grid")] == [("1", "succeeded")]
    done = lab.stack.gpuyard(
        "exec", "child", "--", "sh", "-c", "cat version.txt /results/grid/*/seen; exit 5", check=False
    )
    assert (done.returncode, done.stdout) == (5, "two\n0 1\n1 1\n")


def test_a_notebook_that_was_idle_or_stopped_stays_so_and_scaling_by_hand_is_drift(lab):
    stack, namespace = lab.stack, lab.namespace
    assert "Run `gpuyard start explore`" in stack.gpuyard("open", "explore", check=False).stderr
    account = f"system:serviceaccount:{namespace.name}:explore.power"
    assert namespace.kubectl("auth", "can-i", "patch", "deployment/explore", "--as", account, check=False) == "no\n"
    assert namespace.get("deployment", "explore")["spec"]["replicas"] == 0

    stack.gpuyard("start", "explore")
    stack.gpuyard("exec", "explore", "--", "sh", "-c", 'cp "$CODE_DIR/version.txt" notes')
    stack.gpuyard("stop", "explore")
    assert namespace.get("pods", "-l", "gpuyard/app=explore")["items"] == []
    assert [(run["state"], run["reason"]) for run in stack.runs("explore")] == [("stopped", None)]
    assert stack.up("--expect-no-changes").steps == []

    volume = namespace.get("pvc", "explore")["spec"]["volumeName"]
    assert (
        run(REPOSITORY / "tests/lab/lab", "enter", "lab-node", "cat", f"/var/lib/volumes/{volume}/notes").stdout
        == "two\n"
    )

    # Without the marker, it is what `kubectl scale` leaves.
    namespace.kubectl("annotate", "configmap/explore.power", "gpuyard/stopped-")
    assert ("update", "Deployment", "explore@renamed") in stack.preview().steps


def test_destroy_spares_someone_elses_cron_job_and_leaves_results_and_logs(lab):
    stack, namespace = lab.stack, lab.namespace
    namespace.kubectl("label", "cronjob", "slow", "gpuyard/stack-")
    assert (
        "job `slow`: the CronJob `slow` was not made by this stack" in stack.preview("--refresh=false", fails=True).said
    )
    assert "the CronJob `slow` was not made" in stack.destroy("--refresh=false", "--continue-on-error", fails=True).said
    assert namespace.names("cronjobs,secrets,services") == ["CronJob/slow", "Secret/lab"]
    assert (len(namespace.names("pvc")), code_versions(namespace)) == (2, [])
    assert stack.gpuyard("logs", "child").stdout == "one\nhanded over\n"
