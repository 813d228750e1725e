"""One job on every kind of cluster, with only `cluster:` changed. Each back end passes the same tests."""

import json
import os
import re
import secrets
import shlex
import shutil
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import leaks
from tests.support.awkward import VALUES
from tests.support.every_kind import push_python
from tests.support.lab import Namespace, eventually, ssh
from tests.support.pbs import cluster_keys
from tests.support.podman_hosts import HOSTS, own_corner
from tests.support.processes import argument_lists
from tests.support.project import RELEASED_FIELDS, Project
from tests.support.relay import Relay, ssh_config
from tests.support.repository import Repository
from tests.support.restoring import restoring_stack_file

KINDS = ["kubernetes", "slurm", "pbs", "podman"]
ALL_REDUCE = """
import hashlib, json, os, socket, time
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
report |= {"sum": total, "host": socket.gethostname()}
report |= {"wrong": [name for name in wanted if hashlib.sha256(env[name].encode()).hexdigest() != wanted[name]]}
report["writable"] = os.access(env["OUTPUT_DIR"], os.W_OK)
os.write(1, f"report {json.dumps(report)}\\n".encode())
"""
MARKERS = {name: secrets.token_hex(12) for name in ("first", "changed", "drifted", "file", "url")}
SECRET = f"s3cret's $(x)\n,{MARKERS['first']}"
IN_FILE = {"DB_PASSWORD": MARKERS["file"], "DB": f"postgres://me:{MARKERS['url']}@db"}
SUM = {"gpus": 2, "launch": "per-gpu", "code": "src", "run": "sum.py", "env": VALUES}
SUM |= {"secrets": "HF_TOKEN", "env_file": ".env"}
SMALL_IMAGE = """FROM scratch
COPY . /bin
RUN ["/bin/busybox", "sh", "-c", "busybox --install -s /bin; mkdir -p /tmp /etc; touch /etc/passwd /etc/group"]
RUN echo "built with $(env)" >/built
"""
SLEEP = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.5), print("saved"), sys.exit(1)))
print("asleep")
while not os.path.exists("go"):
    time.sleep(1)
"""
JOBS = {
    "sum": SUM,
    "fails": {"run": '[ "$NODE_RANK" = 0 ] || { sleep 2; exit 5; }\nsleep 500'},
    "sleeps": {"run": "exec python3 -uc " + shlex.quote(SLEEP)},
    "later": SUM | {"after": "sleeps"},
}


@contextmanager
def deployed(tmp_path_factory):
    with own_corner() as (owner, folder):
        project, namespace = Project(tmp_path_factory.mktemp("contract") / "project"), Namespace(owner, gpus=4)
        image = push_python(owner)
        project.env["HF_TOKEN"] = SECRET
        project.write("src/sum.py", ALL_REDUCE)
        wanted = VALUES | IN_FILE | {"HF_TOKEN": SECRET}
        project.write("src/values.json", json.dumps({k: sha256(v.encode()).hexdigest() for k, v in wanted.items()}))
        project.write(".env", "".join(f"{name}={value}\n" for name, value in IN_FILE.items()))
        project.owner, project.dir, project.namespace = owner, folder, namespace
        project.env["TMPDIR"] = str(tmp_path_factory.mktemp("temporary"))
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
            project.said = project.up("--diff").said
            yield project
        finally:
            namespace.remove()
            ssh(f"rm -rf {folder}", check=False)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """It stays as it was deployed, and no two tests submit the same job."""
    with deployed(tmp_path_factory) as project:
        yield project


@pytest.fixture(scope="module")
def summed(stack):
    """Gives the id and the log of the one run of `sum` on a kind, which starts when a test first asks for it."""

    @cache
    def on_kind(kind):
        return stack.submit("sum", "--cluster", kind), stack.gpuyard("logs", "-f", "sum", "--cluster", kind)

    return on_kind


@pytest.fixture(params=KINDS)
def on(request):
    return ("--cluster", request.param)


def test_ranks_on_two_nodes_meet_and_compute_the_same_sum(stack, summed, on):
    run_id, followed = summed(on[1])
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
    assert [{key: run[key] for key in RELEASED_FIELDS} for run in stack.runs("sum", *on)] == [
        {"name": "sum", "cluster": on[1], "id": run_id, "state": "succeeded", "reason": None, "exit_code": 0}
    ]


def test_the_log_opens_with_a_line_about_the_run_that_stays_off_standard_output(stack, summed, on):
    run_id, followed = summed(on[1])
    image = re.escape(stack.config["jobs"]["sum"]["image"])
    line = rf"(?m)^gpuyard: run sum@{re.escape(run_id)} \| nodes: \S.* \| GPUs on each: 2 \| image: {image}$"
    assert re.search(line, followed.stderr), followed.said
    assert "gpuyard: run" not in followed.stdout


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
    printed = stack.gpuyard("logs", "sleeps", *on).stdout.splitlines()
    assert {"asleep", "saved"} <= set(printed), "Its handler of TERM gets the time to finish."


def test_one_table_has_every_cluster_and_one_that_is_down_hides_no_other(stack, summed, tmp_path, monkeypatch):
    for kind in KINDS:
        summed(kind)
    assert "Add `--cluster kubernetes` or" in stack.gpuyard("submit", "sum", check=False).said
    (relay := Relay()).close()
    monkeypatch.setitem(stack.env, "GPUYARD_SSH_CONFIG", ssh_config(tmp_path, relay.port))
    with restoring_stack_file(stack):
        stack.config["clusters"]["slurm"]["ssh"] = "relayed"
        stack.save()
        done = stack.gpuyard("status", "sum", check=False)
    rows = [row.split() for row in done.stdout.splitlines()[1:]]
    assert [(row[1], row[3]) for row in rows] == [
        (kind, "unknown" if kind == "slurm" else "succeeded") for kind in KINDS
    ]
    assert (done.returncode, "cluster `slurm`: relayed does not answer" in done.stderr) == (1, True)


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A stack for `changed` and its sequels alone. Its runs have ended in every way, so any of them could leave a trace."""
    with deployed(tmp_path_factory) as stack:
        for kind in KINDS:
            stack.submit(*JOBS, "--cluster", kind)
        for kind in KINDS:
            stack.gpuyard("cancel", "sleeps", "--cluster", kind)
        ends = {("sum", "succeeded"), ("fails", "failed"), ("sleeps", "cancelled"), ("later", "cancelled")}
        eventually(lambda: {(found["name"], found["state"]) for found in stack.runs()} == ends, 240)
        yield stack


@pytest.fixture(scope="module")
def changed(used, tmp_path_factory):
    """All that can change does so in one `up`, while `later` waits on every kind. Then `later` is let go."""
    stack = used
    before, clusters, seen = stack.stack_file.read_text(), stack.config["clusters"], {"first_up": stack.said}
    stack.write(".gitignore", ".state\n.venv\n.env\n__pycache__\n")
    (repository := Repository(stack.folder)).commit()
    with argument_lists() as processes:
        ids = {kind: stack.submit("sleeps", "later", "--cluster", kind) for kind in KINDS}
        drift = f"echo 'export HF_TOKEN={MARKERS['drifted']}' >>sum.env; chmod 644 sum.env"
        ssh(f"cd {stack.dir}/slurm/secrets; {drift}")
        stack.env |= {"HF_TOKEN": MARKERS["changed"], "GPUYARD_SSH_CONFIG": ssh_config(tmp_path_factory.mktemp("ssh"))}
        stack.write("src/sum.py", "raise SystemExit('another version')")
        shutil.copy("/usr/bin/busybox", stack.write("small/Containerfile", SMALL_IMAGE).parent)
        moved = {
            "kube": clusters["kubernetes"],
            "slurm": clusters["slurm"] | {"ssh": "relayed"},
            "renamed": clusters["pbs"] | {"dir": f"{stack.dir}/moved"},
            "podman": clusters["podman"] | {"dir": f"{stack.dir}/moved"},
        }
        job = {"cluster": list(moved), "image": stack.owner, "time": "5m", "code": "src", "secrets": "HF_TOKEN"}
        stack.declare(
            clusters={name: keys | {"registry": "lab"} for name, keys in moved.items()},
            images={stack.owner: {"context": "small"}},
            jobs={"sum": job | {"memory": "256MB", "run": "head -n1 /built; cat sum.py"}},
        )
        seen["up"] = stack.up("--diff").said
        seen["events"] = next(stack.folder.parent.glob("*-events.json")).read_text()
        seen["queue"] = ssh(f"scontrol show job {ids['slurm']}; scontrol write batch_script {ids['slurm']} -")

        after = stack.stack_file.read_text()
        stack.stack_file.write_text(before)
        assert [found["state"] for found in stack.runs("later")] == ["queued"] * 4
        ssh(f"touch {stack.dir}/{{slurm,pbs}}/results/sleeps/go")
        for host in HOSTS:
            ssh(f"touch {stack.dir}/results/sleeps/go", host)
        stack.gpuyard("exec", "sleeps", "--cluster", "kubernetes", "--", "touch", "go", check=False)
        logs = {kind: stack.gpuyard("logs", "-f", "later", "--cluster", kind, timeout=200).said for kind in KINDS}
        stack.stack_file.write_text(after)
    repository.commit()
    # Other tests, which may run meanwhile, hand Podman the lab's password themselves.
    seen["processes"] = "\n".join(line for line in processes if "--creds" not in line)
    stack.gpuyard("submit", "--wait", "sum", "--cluster", "podman")
    new_log = stack.gpuyard("logs", "sum", "--cluster", "podman").stdout
    return SimpleNamespace(owner=stack.owner, dir=stack.dir, ids=ids, logs=logs, seen=seen, new_log=new_log)


@pytest.fixture(scope="module")
def searched(used, changed, tmp_path_factory):
    """Every place that a secret could have reached, as it is before `clean`."""
    stack, rendered = used, tmp_path_factory.mktemp("rendered")
    kubectl, folder = stack.namespace.kubectl, stack.dir
    stack.gpuyard("render", "--out", rendered)
    in_the_sif = f"singularity exec {folder}/slurm/images/{stack.owner}-*.sif grep -r . /built /.singularity.d"
    places = changed.seen | {
        "state": stack.stored_text(),
        "logs": "".join(changed.logs.values()),
        "pod_logs": kubectl("logs", "--all-containers", "--tail=-1", "-l", "gpuyard/workload=later"),
        "objects": kubectl("get", "cronjobs,jobs,pods,services,configmaps,events", "-o", "json"),
        "secrets": kubectl("get", "secrets", "-o", "json"),
        "their_metadata": kubectl("get", "secrets", "-o", "jsonpath={..metadata}"),
        "image": leaks.pushed_image(stack.outputs()["images"][f"{stack.owner}@lab"]),
        "sif": ssh(f"bash -lc 'module load singularity; {in_the_sif}'"),
        "status": stack.gpuyard("status", "--all").said,
        "doctor": stack.gpuyard("doctor", check=False).said,
    }
    for name, top in {"rendered": rendered, "temporary": Path(stack.env["TMPDIR"])}.items():
        places[name] = "".join(path.read_text("latin-1") for path in top.rglob("*") if path.is_file())
    return SimpleNamespace(
        places=places,
        own_files={host: leaks.files_holding(every_secret(), folder, host) for host in ("gpuyard-lab", *HOSTS)},
        temporary_files={
            host: leaks.files_holding(MARKERS.values(), "/tmp /var/tmp /dev/shm", host)
            for host in ("gpuyard-lab", "gn1", "gn2", *HOSTS)
        },
    )


@pytest.fixture(scope="module")
def cleaned(used, searched):
    """It comes after the search, since `clean` would remove what a run has leaked."""
    return SimpleNamespace(
        owner=used.owner,
        removed=used.gpuyard("clean").stdout,
        objects=used.namespace.names("services,secrets"),
        secret=used.namespace.get("secret", f"{used.owner}-sum.job"),
        review=used.gpuyard("review", "--base", "HEAD~").said,
        results=ssh(f"cd {used.dir}; ls */results/sleeps/go"),
    )


def every_secret():
    return [*MARKERS.values(), os.environ["LAB_REGISTRY_PASSWORD"]]


def test_a_run_that_waits_outlasts_new_names_addresses_folders_images_code_and_secrets(changed):
    for kind, log in changed.logs.items():
        assert (log.count('"sum": 30'), log.count('"wrong": []'), "succeeded" in log) == (4, 4, True), (kind, log)
    for way_to_end_it in (
        f"delete job {changed.owner}-later-run{changed.ids['kubernetes']}",
        f"scancel {changed.ids['slurm']}",
        f"qdel {changed.ids['pbs']}",
        f"touch {changed.dir}/.gpuyard/runs/later/{changed.ids['podman']}@cancelled",
    ):
        assert way_to_end_it in changed.seen["up"]
    assert re.match("built with .*\n.*another version", changed.new_log)


def test_no_secret_is_anywhere_but_in_its_own_place(searched):
    places, everything = searched.places, every_secret()
    assert all("built with" in places[name] for name in ("image", "sif"))
    assert "sum.py" in places["processes"]
    assert leaks.holding(everything, **places) == ["secrets"]
    assert all(leaks.holding([one], secrets=places["secrets"]) for one in everything if one != MARKERS["drifted"])
    for host, found in searched.own_files.items():
        assert {re.sub(r" .*/(secrets)/(sum|later)\.env.*", r" \1", line) for line in found} == {"600 secrets"}, host
    for host, found in searched.temporary_files.items():
        assert found == [], host


def test_once_it_has_ended_what_it_held_goes_and_a_review_finds_nothing_to_do(cleaned):
    assert all(f"Removed {path}" in cleaned.removed for path in ("slurm:secrets/later.env", "slurm:images/python-1"))
    assert cleaned.objects == [f"Secret/{cleaned.owner}-sum.job{end}" for end in ("", ".pull")]
    assert list(cleaned.secret["data"]) == ["HF_TOKEN"]
    assert "against what is deployed: no changes" in cleaned.review
    assert leaks.holding(every_secret(), review=cleaned.review) == []
    assert cleaned.results == "pbs/results/sleeps/go\nslurm/results/sleeps/go\n"
