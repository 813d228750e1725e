"""The CrossGuard pack, on resources that the program's own check never saw or let through."""

import json

import pytest

from tests.support.lab import BASE_IMAGE, SIF, ssh
from tests.support.project import Project

PLAIN_PROGRAM = """
import pulumi
import pulumi_kubernetes as k8s
from gpuyard.provider.schema import FileInputs, FileState
from gpuyard.resources.plugin import PluginResource, Provider

def deployment(name, *sizes):
    containers = [{{"name": f"c{{n}}", "image": "x", "resources": {{"limits": size}}}} for n, size in enumerate(sizes)]
    template = {{"metadata": {{"labels": {{"app": name}}}}, "spec": {{"containers": containers}}}}
    spec = {{"selector": {{"matchLabels": {{"app": name}}}}, "template": template}}
    k8s.apps.v1.Deployment(name, metadata={{"namespace": "{namespace}"}}, spec=spec)

deployment("fair", {{"nvidia.com/gpu": "1", "cpu": "4000m", "memory": "92160Mi"}})
deployment("greedy", {{"nvidia.com/gpu": "1", "cpu": "4"}}, {{"cpu": "500m"}})
script = {{"host": "gpuyard-lab", "folder": "{folder}", "path": "jobs/big.sh", "content": "", "stack": "s"}}
request = {{"kind": "job", "gpus": 1, "cpus": 5, "account": "lab"}}
options = pulumi.ResourceOptions(provider=Provider("hpc", kind="slurm", batch='{{"ssh": "gpuyard-lab"}}'))
PluginResource("big", (FileInputs, FileState), script | {{"cluster": "hpc", "request": request}}, options)
"""


@pytest.mark.parametrize("older_cli", [False, True])
def test_it_applies_the_stacks_rules_to_a_program_that_skips_them(tmp_path, older_cli, kube, hpc, folder):
    project = Project(tmp_path / "project", older_cli=older_cli)
    project.write("site.yaml", "kind: kubernetes\nper_gpu: {cpus: 4, memory: 90GB}\n")
    project.declare(clusters={"kube": kube | {"site": "site.yaml"}, "hpc": hpc})
    project.write("__main__.py", PLAIN_PROGRAM.format(namespace=kube["namespace"], folder=folder))
    project.preview()
    said = project.preview("--policy-pack", "policies", fails=True).said
    assert "[cpus-per-gpu] greedy asks for 4.5 CPUs with 1 GPU" in said
    assert "[cpus-per-gpu] big asks for 5 CPUs with 1 GPU" in said
    assert "fair asks" not in said


def test_it_enforces_its_own_site_on_a_stack_that_declares_no_rules(project, kube, namespace, folder):
    greedy = {"gpus": 1, "cpus": 5, "run": "true"}
    project.declare(
        clusters={"kube": kube, "hpc": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder, "account": "lab"}},
        jobs={"train": greedy | {"cluster": "hpc", "image": SIF}},
        services={"web": greedy | {"cluster": "kube", "image": BASE_IMAGE}},
    )
    project.gpuyard("check")
    config = project.write("twcc.json", json.dumps({"site-rules": {"site": "twcc"}}))
    said = project.pulumi("up", "--yes", "--policy-pack", "policies", "--policy-pack-config", config, check=False).said
    assert "[cpus-per-gpu] jobs/train.sh@hpc asks for 5 CPUs with 1 GPU" in said
    assert "[cpus-per-gpu] web@kube asks for 5 CPUs with 1 GPU" in said
    assert (namespace.names(), ssh(f"ls {folder} 2>/dev/null || true")) == ([], "")
