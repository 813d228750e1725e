"""`gpuyard discover` against the lab."""

import json
import os

import yaml

from tests.support.lab import BASE_IMAGE, run
from tests.support.logins import own_login
from tests.support.relay import Relay


def discovered(folder, *arguments, **variables):
    done = run("gpuyard", "discover", *arguments, cwd=folder, env=os.environ | variables)
    return yaml.safe_load(done.stdout), done.stdout


def test_slurm_through_one_noisy_login(tmp_path):
    relay = Relay()
    with own_login(tmp_path, "echo PartitionName=banner; echo Welcome >&2", port=relay.port) as config:
        keys, text = discovered(tmp_path, "relayed", GPUYARD_SSH_CONFIG=config)
    relay.close()
    assert (keys["kind"], keys["modules"], relay.connections) == ("slurm", ["singularity"], 1)
    assert list(keys["queues"]) == ["gp1d", "gtest", "gp2d", "gp4d", "GPU-Nodes", "CPU-Nodes"]
    node = {"gpus": 8, "gpu_model": "v100", "cpus": 32, "memory": "720GB"}
    assert keys["queues"]["gtest"] == {"max_time": "30m", "max_nodes": 2, "node": node, "memory_per_cpu": "4GB"}
    assert keys["queues"]["GPU-Nodes"]["memory_per_cpu"] == "10GB"
    assert "lab (the default)" in text


def test_kubernetes_as_far_as_each_user_may_read_it(tmp_path):
    keys, text = discovered(tmp_path, "--context", "lab-student")
    assert (keys["namespace"], keys["quota"]) == ("student", {"gpus": 2, "cpus": 4, "memory": "16GB"})
    assert ("gpus" in keys["node"], "You may not list nodes" in text) == (False, True)
    admin = {"KUBECONFIG": os.environ["LAB_ADMIN_KUBECONFIG"]}
    keys, _ = discovered(tmp_path, "--context", "lab-admin", "--namespace", "student", **admin)
    assert (keys["node"]["gpus"], keys["storage_class"], keys["ingress"]) == (8, "standard", {"class": "traefik"})
    assert (keys["runtime_class"], "runtime_class" in keys["unconfirmed"]) == ("nvidia", True)


def test_podman_hosts_of_a_stack_give_a_profile_that_is_used_at_once(tmp_path):
    def declare(cluster):
        config = {"gpuyard:clusters": {"office": cluster}, "gpuyard:jobs": {"big": job}}
        (tmp_path / "Pulumi.dev.yaml").write_text(json.dumps({"config": config}))

    job = {"image": BASE_IMAGE, "nodes": 2, "gpus": 9, "run": "true"}
    (tmp_path / "Pulumi.yaml").write_text("name: own\nruntime: python\n")
    declare({"kind": "podman", "hosts": ["node1", {"ssh": "node2", "name": "second"}]})
    run("gpuyard", "discover", "-s", "dev", "--cluster", "office", "--out", "office.yaml", cwd=tmp_path)
    assert yaml.safe_load((tmp_path / "office.yaml").read_text())["hosts"] == [
        "node1",
        {"ssh": "node2", "name": "second"},
    ]
    declare({"site": "office.yaml"})
    finding = json.loads(run("gpuyard", "check", "-s", "dev", "--json", cwd=tmp_path, check=False).stdout)["findings"][
        0
    ]
    assert "has 8 GPUs" in finding["message"]
