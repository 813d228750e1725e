"""Jobs on Kubernetes, for a student who is admin of one namespace.

One stack lives through four stages: `finished`, `renamed`, `stopped` and `destroyed`. Each is a fixture that needs the
one before it and records what it sees. Tests read only those records, since the stack may have moved on.
"""

import json
import os
import secrets
import time
from types import SimpleNamespace

import pytest
import requests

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
        # Side by side, since most of each run is waiting.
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


@pytest.fixture(scope="module")
def finished(lab):
    """All runs end but those of `parent` and `child`."""
    stack, seen = lab.stack, SimpleNamespace(results=lab.stack.folder / "results/facts")
    seen.facts = ended(stack, "facts")
    stack.gpuyard("fetch", "facts")
    seen.kept = lab.first_up.said + stack.stored_text()
    seen.archive = lab.namespace.get(code_versions(lab.namespace)[0])["binaryData"]["code.tar.gz"]

    seen.failures = ended(stack, "broken", "slow", "orphan")
    seen.logs = {name: stack.gpuyard("logs", name).stdout for name in ("broken", "slow")}
    seen.greedy = stack.runs("greedy")
    stack.gpuyard("cancel", "greedy")
    seen.cancelled = ended(stack, "greedy")
    return seen


@pytest.fixture(scope="module")
def renamed(lab, finished):
    """An `up` renames the cluster and brings new code while `child` waits. Then `child` is let go."""
    stack, namespace, seen = lab.stack, lab.namespace, SimpleNamespace()

    def uids():
        lasting = ("secret/explore", "deployment/explore", "cronjob/child", "secret/facts.job")
        return [item["metadata"]["uid"] for item in namespace.get(*lasting)["items"]]

    waiting = {"running", "waiting for parent@1"}
    eventually(lambda: {run["reason"] or run["state"] for run in stack.runs("parent", "child")} == waiting)
    seen.quota_used = namespace.get("quota", "gpus")["status"]["used"]
    eventually(lambda: stack.runs("explore")[0]["reason"] == "it was idle")
    seen.uids_before = uids()

    namespace.kubectl("patch", "cronjob", "slow", "-p", '{"spec": {"suspend": false}}')
    stack.write("src/version.txt", "two\n")
    seen.refusals = [stack.gpuyard("submit", name, check=False).stderr for name in ("slow", "child")]
    stack.config["notebooks"]["explore"]["idle_timeout"] = "1h"
    stack.declare(clusters={"renamed": stack.config["clusters"]["kube"]})
    seen.steps = stack.up().steps
    seen.uids_after = uids()
    seen.slow = namespace.get("cronjob", "slow")
    stack.gpuyard("clean", "--kept-code")
    seen.held = code_versions(namespace)

    with stack.in_background("open", "parent") as opened:
        seen.page = requests.get(opened.stdout.readline().strip()).text
    with stack.in_background("logs", "-f", "child") as following:
        stack.gpuyard("exec", "parent", "--", "sh", "-c", "echo handed over >go", check=False)
        seen.followed = (following.stdout.read(), following.wait())
    seen.child = namespace.get("job", "child-run1")
    seen.removed = json.loads(stack.gpuyard("clean", "--kept-code", "--json").stdout)["removed"]
    seen.code_versions = code_versions(namespace)

    seen.grid = stack.runs("--all", "grid")
    script = "cat version.txt /results/grid/*/seen; exit 5"
    seen.command = stack.gpuyard("exec", "child", "--", "sh", "-c", script, check=False)
    return seen


@pytest.fixture(scope="module")
def stopped(lab, renamed):
    """The notebook, which was idle during that `up`, is started, stopped, and left as if it were scaled by hand."""
    stack, namespace, seen = lab.stack, lab.namespace, SimpleNamespace()
    seen.refusal = stack.gpuyard("open", "explore", check=False).stderr
    account = f"system:serviceaccount:{namespace.name}:explore.power"
    seen.may_patch = namespace.kubectl("auth", "can-i", "patch", "deployment/explore", "--as", account, check=False)
    seen.replicas = namespace.get("deployment", "explore")["spec"]["replicas"]

    stack.gpuyard("start", "explore")
    stack.gpuyard("exec", "explore", "--", "sh", "-c", 'cp "$CODE_DIR/version.txt" notes')
    stack.gpuyard("stop", "explore")
    seen.pods = namespace.get("pods", "-l", "gpuyard/app=explore")["items"]
    seen.runs = stack.runs("explore")
    seen.steps = stack.up("--expect-no-changes").steps
    notes = f"/var/lib/volumes/{namespace.get('pvc', 'explore')['spec']['volumeName']}/notes"
    seen.notes = run(REPOSITORY / "tests/lab/lab", "enter", "lab-node", "cat", notes).stdout

    # Without the marker, it is what `kubectl scale` leaves.
    namespace.kubectl("annotate", "configmap/explore.power", "gpuyard/stopped-")
    seen.drift = stack.preview().steps
    return seen


@pytest.fixture(scope="module")
def destroyed(lab, stopped):
    """One CronJob loses its owner's label before the `destroy`."""
    stack, namespace = lab.stack, lab.namespace
    namespace.kubectl("label", "cronjob", "slow", "gpuyard/stack-")
    return SimpleNamespace(
        preview=stack.preview("--refresh=false", fails=True).said,
        said=stack.destroy("--refresh=false", "--continue-on-error", fails=True).said,
        objects=namespace.names("cronjobs,secrets,services"),
        claims=namespace.names("pvc"),
        code_versions=code_versions(namespace),
        log=stack.gpuyard("logs", "child").stdout,
    )


def test_every_task_of_every_point_gets_what_a_job_can_rely_on(finished):
    # The quota holds one point, and the two must not take half each.
    assert finished.facts == {"facts": ("succeeded", 0, "2 of 2 points succeeded")}
    plain, awkward = sorted(finished.results.iterdir())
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
    assert [text for text in ("secret) one", CODE_MARK, finished.archive[40:100]) if text in finished.kept] == []


def test_failures_name_their_cause_and_keep_their_logs(finished):
    assert finished.failures == {
        "broken": ("failed", 7, "node 1 (lab-node) failed with status 7"),
        "slow": ("failed", None, "it reached its time limit"),
        "orphan": ("cancelled", None, "it never ran: the job that it comes after did not succeed"),
    }
    assert finished.logs["broken"] == "==> node 1 <==\nnode 1 was here\n==> node 0 <==\nnode 0 was here\n"
    assert finished.logs["slow"] == "started\n"
    # It has waited for longer than its `time`.
    (greedy,) = finished.greedy
    assert (greedy["state"], greedy["reason"].partition(",")[0]) == ("queued", "exceeded quota: gpus")
    assert finished.cancelled == {"greedy": ("cancelled", None, None)}


def test_a_run_that_waits_holds_no_gpu_and_keeps_its_code_through_an_up_that_renames_the_cluster(renamed):
    assert renamed.quota_used == {"requests.nvidia.com/gpu": "0"}
    for refusal in renamed.refusals:
        assert "is behind the stack file, or was edited" in refusal
    assert {op for op, _, _ in renamed.steps} == {"update"}
    assert renamed.uids_after == renamed.uids_before
    assert renamed.slow["spec"]["suspend"]
    assert len(renamed.held) == 2
    assert "Directory listing" in renamed.page
    assert renamed.followed == ("one\nhanded over\n", 0)
    assert renamed.child["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "lab"
    assert len(renamed.removed) == len(renamed.code_versions) == 1


def test_up_submitted_once_and_a_command_gets_a_pod_of_its_own(renamed):
    assert [(run["id"], run["state"]) for run in renamed.grid] == [("1", "succeeded")]
    assert (renamed.command.returncode, renamed.command.stdout) == (5, "two\n0 1\n1 1\n")


def test_a_notebook_that_was_idle_or_stopped_stays_so_and_scaling_by_hand_is_drift(stopped):
    assert "Run `gpuyard start explore`" in stopped.refusal
    assert stopped.may_patch == "no\n"
    assert stopped.replicas == 0
    assert stopped.pods == []
    assert [(run["state"], run["reason"]) for run in stopped.runs] == [("stopped", None)]
    assert stopped.steps == []
    assert stopped.notes == "two\n"
    assert ("update", "Deployment", "explore@renamed") in stopped.drift


def test_destroy_spares_someone_elses_cron_job_and_leaves_results_and_logs(destroyed):
    assert "job `slow`: the CronJob `slow` was not made by this stack" in destroyed.preview
    assert "the CronJob `slow` was not made" in destroyed.said
    assert destroyed.objects == ["CronJob/slow", "Secret/lab"]
    assert (len(destroyed.claims), destroyed.code_versions) == (2, [])
    assert destroyed.log == "one\nhanded over\n"
