"""`gpuyard doctor` against the lab. tests/unit/test_doctor.py has the faults that a stand-in can show."""

import json
import os
import socket
import subprocess

from gpuyard.backends.kubernetes import doctor as kubernetes
from gpuyard.backends.kubernetes import objects
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl
from tests.support.lab import BASE_IMAGE, SIF, run, ssh
from tests.support.podman_hosts import IMAGE
from tests.support.relay import Relay, ssh_config


def examined(project, status):
    done = project.gpuyard("doctor", "-s", "dev", "--json", check=False)
    assert (done.returncode, done.stderr) == (status, "")
    checks = json.loads(done.stdout)["checks"]
    assert all(check["fix"] for check in checks if check["state"] == "failed")
    return {(check["subject"].split()[-1], check["name"]): check for check in checks}


def those(checks, state):
    return {key for key, check in checks.items() if check["state"] == state}


def test_a_sound_stack_passes_and_is_left_as_it_was(project, hpc, lab_registry):
    project.set_secret("LAB_REGISTRY_PASSWORD", project.env.pop("LAB_REGISTRY_PASSWORD"))
    office = {"kind": "podman", "hosts": "node1", "dir": hpc["dir"]}
    project.declare(
        clusters={"hpc": hpc, "kube": {"kind": "kubernetes", "domain": "localhost"}, "office": office},
        registries={"lab": lab_registry},
        notebooks={"lab": {"cluster": "kube", "image": BASE_IMAGE, "idle_timeout": "1h"}},
        jobs={
            "a": {"cluster": "hpc", "image": SIF, "gpus": 1, "time": "5m", "run": "true"},
            "b": {"cluster": "office", "image": IMAGE, "gpus": 8, "run": "true"},
        },
    )
    before = project.stored_text(), project.stack_file.read_text()
    checks = examined(project, 0)
    expected = {
        "dev": "file lock pending",
        "lab": "login",
        "hpc": "login folder scheduler queue account runtime image",
        "kube": "login rights image",
        "office/node1": "login folder runtime cdi image",
    }
    assert those(checks, "ok") >= {(subject, name) for subject, names in expected.items() for name in names.split()}
    assert (project.stored_text(), project.stack_file.read_text()) == before
    assert ssh(f"[ -e {hpc['dir']} ] || echo absent") == "absent\n"


def test_no_fault_hides_another_and_a_refused_login_is_tried_once(project, lab_registry, tmp_path, unique):
    relay = Relay()
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", tmp_path / "unlisted")
    refused = ssh_config(tmp_path, relay.port, IdentityFile=tmp_path / "unlisted")
    with open(refused, "a") as config:  # noqa: PTH123
        config.write(f'Host * !relayed\nInclude "{project.env["GPUYARD_SSH_CONFIG"]}"\n')
    project.env |= {"GPUYARD_SSH_CONFIG": refused, "LAB_REGISTRY_PASSWORD": "mistyped"}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        clusters = {
            "down": {"kind": "slurm", "ssh": f"127.0.0.1:{closed.getsockname()[1]}"},
            "refused": {"kind": "slurm", "ssh": "relayed"},
            "again": {"kind": "podman", "hosts": "relayed"},
            "behind": {"kind": "slurm", "ssh": "gpuyard-lab", "jump": "relayed"},
            "hpc": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": "/opt/own", "account": "x", "modules": "nope"},
            "office": {"kind": "podman", "hosts": "node1"},
            "theirs": {"kind": "kubernetes", "namespace": unique},
            "mine": {"kind": "kubernetes", "volumes": {"data": {"claim": unique}}},
            "lost": {"kind": "kubernetes", "context": "nope"},
        }
        jobs = {"big": {"cluster": "office", "image": "localhost/nope:1", "gpus": 9, "run": "true"}}
        project.declare(clusters=clusters, registries={"lab": lab_registry}, jobs=jobs)
        checks = examined(project, 1)
    relay.close()
    assert those(checks, "failed") == {
        *((subject, "login") for subject in ("lab", "down", "refused", "again/relayed", "behind", "lost")),
        *(("hpc", name) for name in ("folder", "account", "runtime")),
        *(("office/node1", "cdi"), ("office/node1", "image"), ("theirs", "rights"), ("mine", "volume")),
    }
    assert "refused the login" in checks["refused", "login"]["detail"]
    assert relay.connections == 1


def test_a_stale_lock_and_a_pending_operation_in_pulumis_own_files(project):
    state = json.loads(project.pulumi("stack", "export").stdout)
    resource = {
        "urn": "urn:pulumi:dev::gpuyard::gpuyard:index:File::train",
        "type": "gpuyard:index:File",
        "custom": True,
    }
    (stored,) = project.folder.glob(".state/.pulumi/stacks/*/dev.json")
    latest = state["deployment"] | {"pending_operations": [{"type": "creating", "resource": resource}]}
    checkpoint = json.loads(stored.read_text())
    checkpoint["checkpoint"]["latest"] = latest
    stored.write_text(json.dumps(checkpoint))
    stored.with_suffix(".json.attrs").unlink(missing_ok=True)
    with subprocess.Popen(["true"]) as ended:
        lock = {
            "pid": ended.pid,
            "username": "ann",
            "hostname": socket.gethostname(),
            "timestamp": "2026-01-02T03:04:05Z",
        }
    project.write(".state/.pulumi/locks/organization/gpuyard/dev/1.json", json.dumps(lock))
    done = project.gpuyard("doctor", "-s", "dev", check=False)
    assert (done.returncode, done.stdout.count("FAILED"), "creating train" in done.stdout) == (1, 2, True)
    assert "`pulumi cancel -y -s dev`" in done.stdout
    project.pulumi("cancel", "-y", "-s", "dev")
    assert those(examined(project, 1), "failed") == {("dev", "pending")}


def test_an_administrator_is_told_of_a_namespace_that_does_not_exist(unique, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", os.environ["LAB_ADMIN_KUBECONFIG"])
    checks = kubernetes._check_namespace(KubernetesCluster(kind="kubernetes", namespace=unique), [], [])
    assert [(check.name, check.state) for check in checks] == [("login", "ok"), ("namespace", "failed")]


def test_a_claim_and_a_secret_that_the_stack_names(namespace):
    keys = {"volumes": {"data": {"claim": "data"}}, "ingress": {"tls_secret": "tls"}}
    cluster = KubernetesCluster(kind="kubernetes", namespace=namespace.name, **keys)
    assert [check.name for check in kubernetes._check_namespace(cluster, [], []) if check.fix] == ["volume", "secret"]
    claim = objects.claim(1, "late", "ReadWriteOnce") | {"metadata": {"name": "data"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}}
    Kubectl(namespace=namespace.name).create(claim, secret)
    assert [check.state for check in kubernetes._check_namespace(cluster, [], [])] == ["ok"] * 4
