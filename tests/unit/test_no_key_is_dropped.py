"""On every kind of cluster, each key of a workload changes what is declared, or is reported."""

import json
from pathlib import Path

import pulumi
import pytest

from gpuyard.offline import checked_plan, render_offline
from gpuyard.resources import declare_stack
from gpuyard.spec import workloads
from gpuyard.spec.project import find_stack
from tests.support.mocked import Resources

MODELS = {"jobs": workloads.JobSpec, "services": workloads.Service, "notebooks": workloads.Notebook}
CLUSTERS = {
    "kubernetes": {"namespace": "n", "domain": "example.org", "ingress": {"tls": True}, "registry": "r"},
    "slurm": {"ssh": "login"},
    "pbs": {"ssh": "login"},
    "podman": {"hosts": ["first", "second"]},
    "ssh": {"hosts": ["first", "second"]},
}
PLAIN = {"jobs": {"run": "train", "time": "1h"}, "services": {"run": "serve", "port": 80}, "notebooks": {}}
# For each key, a value that is neither its default nor in the plain workload.
OTHER = {
    "account": "physics",
    "after": "earlier",
    "args": ["--flag"],
    "array": 3,
    "clean_env": True,
    "cluster": "elsewhere",
    "code": "src",
    "conda": "environment.yml",
    "cpus": 3,
    "data": "scans",
    "directives": {"comment": "x"},
    "env": {"A": "1"},
    "env_file": "settings.env",
    "even_if_failed": True,
    "gpu_memory": "16GB",
    "gpus": 1,
    "hosts": "second",
    "idle_timeout": "1h",
    "image": "python:3.13",
    "launch": "per-gpu",
    "mail": "me@example.org",
    "max_parallel": 2,
    "memory": "3GB",
    "modules": "cuda",
    "mounts": "/data:/data",
    "mpi": True,
    "nodes": 2,
    "output": "/results",
    "port": 9000,
    "ports": 6006,
    "public": True,
    "pythonpath": "/lib",
    "queue": "long",
    "ready": "/health",
    "replicas": 2,
    "requeue": 2,
    "run": "other",
    "scratch": "10GB",
    "script": "job.sh",
    "secrets": "A_SECRET",
    "setup": "before",
    "shm_size": "2GB",
    "start_timeout": "3m",
    "storage": "7GB",
    "submit": "on-change",
    "sweep": {"SEED": [1, 2]},
    "teardown": "after",
    "time": "2h",
    "venv": "numpy",
    "workdir": "/start",
    "node_selector": {"zone": "a"},
    "tolerations": [{"key": "spot"}],
    "priority_class": "low",
    "service_account": "worker",
    "labels": {"team": "a"},
    "annotations": {"note": "a"},
    "env_from": "theirs",
    "secret_files": {"theirs": "/keys"},
    "pod": {"hostname": "a"},
    "schedule": "@daily",
    "host": "api.example.org",
    "token": True,
}
# `gpuyard open`, `gpuyard run` and the rules read these from the plan.
FOR_THE_COMMANDS = {"ports", "rehearse", "cuda", "waive"}


def planned(kind, section, keys):
    plain = {"cluster": "c", "gpus": 2} | ({} if kind == "ssh" else {"image": "python:3.12"})
    config = {
        "gpuyard:clusters": {name: {"kind": kind} | CLUSTERS[kind] for name in ("c", "elsewhere")},
        "gpuyard:registries": {"r": {"url": "registry.invalid/r"}},
        "gpuyard:jobs": {"earlier": plain | PLAIN["jobs"] | {"gpus": 0}} if section == "jobs" else {},
    }
    config |= {"gpuyard:data": {"scans": {"path": "src"}}} if "data" in keys else {}
    own = {"cluster": "c", **keys} if "script" in keys else plain | PLAIN[section] | keys
    config.setdefault(f"gpuyard:{section}", {})["work"] = own | ({"run": None} if "args" in own else {})
    Path("Pulumi.dev.yaml").write_text(json.dumps({"config": config}, indent=1))
    return checked_plan(find_stack("dev"))


def declared(plan):
    def program():
        pulumi.runtime.set_all_config({key: json.dumps(value) for key, value in plan.stack.own_config.items()})
        declare_stack()

    Path("Pulumi.dev.yaml").write_text(json.dumps({"config": plan.stack.own_config}, indent=1))
    inputs = Resources().run(program).inputs
    # The request is only there for policies to read.
    return {name: {key: value for key, value in keys.items() if key != "request"} for name, keys in inputs.items()}


@pytest.mark.parametrize("section", MODELS)
@pytest.mark.parametrize("kind", CLUSTERS)
def test_each_key(kind, section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("A_SECRET", "value")
    Path("Pulumi.yaml").write_text("name: gpuyard\n")
    Path("settings.env").write_text("B=2\n")
    Path("environment.yml").write_text("dependencies: [numpy]\n")
    Path("job.sh").write_text("true\n")
    Path("src").mkdir()
    plain = planned(kind, section, {})
    if section == "services" and kind in ("slurm", "pbs", "ssh"):
        assert any("needs Kubernetes or Podman" in finding.message for finding in plain.findings)
        return
    assert plain.findings == []
    dropped = []
    for key in sorted(set(MODELS[section].written_keys()) - FOR_THE_COMMANDS):
        is_default = (key, section, kind) == ("public", "notebooks", "kubernetes")
        # Only a submission has to wait.
        along = {"submit": "on-change"} if key in ("after", "even_if_failed") else {}
        along |= {"even_if_failed": {"after": "earlier"}, "max_parallel": {"array": 5}}.get(key, {})
        along |= {"public": True} if key == "host" else {}
        before = planned(kind, section, along) if along else plain
        plan = planned(kind, section, along | {key: False if is_default else OTHER[key]})
        if plan.findings:
            assert {finding.rule for finding in plan.findings} <= {"unsupported", "no-tls"}, plan.findings
            (work,) = (workload for workload in plan.workloads if workload.name == "work")
            assert work.origin.at(key).location.line in [finding.line for finding in plan.findings], plan.findings
        elif render_offline(plan) == render_offline(before) and declared(plan) == declared(before):
            dropped.append(key)
    # A container of Podman never has more than the job declares.
    assert dropped == ["clean_env"] * ((kind, section) == ("podman", "jobs"))
