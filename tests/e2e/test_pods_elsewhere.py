"""Pods in a namespace that is stricter than the lab's own. The tests share one stack."""

import base64
import json
import os
import secrets
import threading

import pytest

from tests.support.every_kind import push_python
from tests.support.lab import Namespace, admin, eventually, through_ingress
from tests.support.project import Project

SERVER = """import http.server, os
class Answer(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        body = os.environ["WORD"].encode() + self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
    do_POST = do_GET
http.server.ThreadingHTTPServer(("", 8000), Answer).serve_forever()
"""
UNTIL_RESTARTED = 'echo "start $RESTART_COUNT of node $NODE_RANK"; [ "$RESTART_COUNT" = 1 ] || sleep 300; true'
WARNED = """import os, signal, sys, time
print("start", os.environ["RESTART_COUNT"])
if os.environ["RESTART_COUNT"] == "0":
    # The warning is due before there is a handler.
    time.sleep(3)
    signal.signal(signal.SIGUSR2, lambda *_: sys.exit(print("saved")))
    time.sleep(300)
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    namespace = Namespace(f"t{secrets.token_hex(4)}")
    admin("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    limits = {"type": "Container", "default": {"ephemeral-storage": "500Mi"}, "maxLimitRequestRatio": {"cpu": "1200m"}}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "site"}, "spec": {"limits": [limits]}}
    admin("-n", namespace.name, "create", "-f-", input=json.dumps(limit_range))
    namespace.kubectl("create", "secret", "generic", "theirs", "--from-literal=KEY=kept")
    namespace.kubectl("create", "serviceaccount", "worker")
    project = Project(tmp_path_factory.mktemp("pods") / "project")
    project.namespace, project.host = namespace, f"api.{namespace.name}.localhost"
    project.write("src/serve.py", SERVER)
    project.write("src/warned.py", WARNED)
    work = {"image": (image := push_python(namespace.name)), "cpus": 0.4, "memory": "256MB"}
    sidecar = {
        "name": "beside",
        "image": image,
        "restartPolicy": "Always",
        "command": ["sh", "-c", "echo hello >/both/note; trap exit TERM; sleep 999 & wait"],
        "volumeMounts": [{"name": "both", "mountPath": "/both"}],
        "resources": {"limits": {"cpu": 0.1, "memory": "0.0625Gi"}},
    }
    keys = {
        "node_selector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "service_account": "worker",
        "labels": {"team": "vision"},
        "annotations": {"example.edu/note": "a b"},
        "env_from": "theirs",
        "secret_files": {"theirs": "/keys"},
        "pod": {
            "initContainers": [sidecar],
            "containers": [{"name": "main", "volumeMounts": sidecar["volumeMounts"]}],
            "volumes": [{"name": "both", "emptyDir": {}}],
        },
        "scratch": "1GB",
        "run": 'until [ -s /both/note ]; do sleep 1; done; echo "$KEY $(cat /keys/KEY /both/note) $(id -u)" | tee "$SCRATCHDIR/out"',
    }
    service = {"port": 8000, "code": "src", "run": "exec python3 serve.py", "env": {"WORD": "one"}, "replicas": 2}
    project.declare(
        registries={"lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}},
        clusters={"c": {"kind": "kubernetes", "namespace": namespace.name}},
        services={"api": work | service | {"public": True, "host": project.host, "token": True}},
        jobs={
            # The node has only the machine's CPUs to hand out, and other tests' pods need theirs.
            "keys": work | keys | {"cpus": 0.2},
            "plain": work | {"code": "src", "run": "true"},
            "again": work | {"cpus": 0.2, "requeue": 1, "run": UNTIL_RESTARTED},
            "nightly": work | {"cpus": 0.1, "schedule": "* * * * *", "run": "echo by itself"},
        },
    )
    try:
        project.up()
        yield project
    finally:
        namespace.remove()


def test_a_second_up_changes_nothing(stack):
    assert stack.up().steps == []


def test_a_job_has_its_keys_its_sidecar_and_its_scratch_and_can_be_fetched(stack):
    run_id = stack.submit("keys")
    assert stack.gpuyard("logs", "-f", "keys").stdout == "kept kepthello 1000\n"
    (pod,) = stack.namespace.get("pods", "-l", f"team=vision,gpuyard/run={run_id}")["items"]
    spec = pod["spec"]
    assert (spec["serviceAccountName"], spec["nodeSelector"], spec["tolerations"][0]["key"]) == (
        "worker",
        {"kubernetes.io/os": "linux"},
        "spot",
    )
    assert (pod["metadata"]["annotations"]["example.edu/note"], stack.runs("keys")[-1]["state"]) == ("a b", "succeeded")
    stack.gpuyard("fetch", "keys")
    assert (stack.folder / "results/keys/out").read_text() == "kept kepthello 1000\n"


def test_a_token_guards_a_service_that_updates_with_no_failed_request(stack):
    token = base64.b64decode(stack.namespace.get("secret", "api")["data"]["GPUYARD_TOKEN"]).decode()

    def ask(given=token, **options):
        answer = through_ingress(stack.host, headers={"Authorization": f"Bearer {given}"} if given else {}, **options)
        return answer.status_code, answer.text

    eventually(lambda: ask() == (200, "one"))
    assert [ask(each)[0] for each in (None, token, "wrong", token, None)] == [401, 200, 401, 200, 401]
    assert (ask(None, auth=("anyone", token)), ask(data="x" * 3_000_000)[1].count("x")) == ((200, "one"), 3_000_000)
    assert f"Bearer {token}" in stack.gpuyard("open", "api", "--print").stderr
    answers, done = [], threading.Event()

    def keep_asking():
        while not done.wait(0.05):
            answers.append(ask())

    (asker := threading.Thread(target=keep_asking)).start()
    try:
        stack.config["services"]["api"]["env"]["WORD"] = "two"
        stack.save()
        stack.up()
        eventually(lambda: answers[-1] == (200, "two"))
    finally:
        done.set()
        asker.join()
    stack.gpuyard("stop", "api")
    assert set(answers) == {(200, "one"), (200, "two")}


def evict(stack, job, run_id):
    eventually(lambda: "node 0" in stack.gpuyard("logs", f"{job}@{run_id}", check=False).stdout, 120)
    eventually(lambda: stack.runs(job)[-1]["state"] == "running")
    pods = stack.namespace.get("pods", "-l", f"gpuyard/workload={job},gpuyard/run={run_id}")["items"]
    name = pods[-1]["metadata"]["name"]
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    admin("create", f"--raw=/api/v1/namespaces/{stack.namespace.name}/pods/{name}/eviction", "-f-", input=eviction)


@pytest.mark.parametrize("nodes", [1, 2])
def test_an_evicted_run_starts_again_and_has_its_whole_log(stack, nodes):
    run_id = stack.gpuyard("run", "again", "--detach", f"--set=nodes={nodes}").stdout.strip()
    evict(stack, "again", run_id)
    lines = stack.gpuyard("logs", "-f", f"again@{run_id}").stdout.splitlines()
    assert sorted(line for line in lines if line.startswith("start")) == [
        f"start {n} of node {rank}" for n in (0, 1) for rank in range(nodes)
    ]
    assert stack.runs("again")[-1]["state"] == "succeeded"


def test_without_requeue_it_fails_and_keeps_its_log(stack):
    run_id = stack.gpuyard("run", "plain", "--detach", f"--set=run={UNTIL_RESTARTED}").stdout.strip()
    evict(stack, "plain", run_id)
    assert "evicted" in stack.run_once("plain", "failed")["reason"]
    assert "start 0 of node 0" in stack.gpuyard("logs", "plain").stdout


def test_requeue_warns_of_the_time_limit_and_does_not_retry_a_crash(stack):
    keys = ("--set=time=60s", "--set=requeue={max: 1, warn_before: 59s}", "--set=run=python3 warned.py")
    lines = stack.gpuyard("run", "plain", *keys).stdout.splitlines()
    assert [line for line in lines if not line.startswith("gpuyard")] == ["start 0", "saved", "start 1"]
    done = stack.gpuyard("run", "again", "--set=run=echo once; exit 3", check=False)
    assert (done.returncode > 0, done.stdout) == (True, "once\n")


def test_a_log_is_whole_after_the_kubelet_has_rotated_it(stack):
    many = 'python3 -c "for n in range(6000): print(str(n).ljust(9999))"; sleep 15; echo end'
    wanted = [*map(str, range(6000)), "end"]
    assert stack.gpuyard("run", "plain", f"--set=run={many}").stdout.split() == wanted
    run_id = stack.runs("plain")[-1]["id"]
    assert len(stack.namespace.kubectl("logs", f"job/plain-run{run_id}").split()) < len(wanted)
    assert stack.gpuyard("logs", "plain").stdout.split() == wanted


@pytest.mark.slow
def test_200_mb_of_code_and_an_edit_that_sends_little(stack):
    for n in range(200):
        stack.write(f"large/part/{n}.bin", "").write_bytes(os.urandom(1_000_000))
    stack.write("large/main.py", "print('first')")
    count = "python3 main.py; cat part/* | wc -c; ls /gpuyard/pieces | wc -l"
    stack.config["jobs"]["large"] = stack.config["jobs"]["plain"] | {"code": "large", "run": count}
    stack.save()
    stack.up()
    word, size, pieces = stack.gpuyard("run", "large").stdout.split()
    assert (word, size, stack.preview().steps) == ("first", "200000000", [])
    stack.write("large/main.py", "print('second')")
    assert stack.gpuyard("run", "large").stdout.split() == ["second", size, str(int(pieces) + 1)]
    assert "+print('second')" in stack.gpuyard("diff", "large@1", "large@2", check=False).stdout
    stack.up()
    stack.gpuyard("clean", "--kept-code")
    assert stack.gpuyard("run", "large").stdout.split() == ["second", size, pieces]


def test_a_schedule_starts_runs(stack):
    done = eventually(lambda: [run for run in stack.runs("--all", "nightly") if run["state"] == "succeeded"], 120)
    assert stack.gpuyard("logs", f"nightly@{done[-1]['id']}").stdout == "by itself\n"
