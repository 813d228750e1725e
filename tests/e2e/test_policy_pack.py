"""The CrossGuard pack, on resources that the program's own check never saw or let through."""

import json
import re

import pytest

from tests.support.lab import BASE_IMAGE, SIF, ssh
from tests.support.project import Project

PLAIN_PROGRAM = """
import pulumi
import pulumi_kubernetes as k8s
from gpuyard.provider.schema import FileInputs, FileState
from gpuyard.resources.plugin import PluginResource, Provider

here = {{"namespace": "{namespace}"}}
unknown_image = k8s.core.v1.ConfigMap("first", metadata=here).id

def template(*sizes, **more):
    each = [{{"name": f"c{{n}}", "image": unknown_image, "resources": {{"limits": s}}}} for n, s in enumerate(sizes)]
    return {{"metadata": {{"labels": {{"app": "a"}}}}, "spec": {{"containers": each, **more}}}}

def server(*sizes, **more):
    return {{"selector": {{"matchLabels": {{"app": "a"}}}}, "template": template(*sizes), **more}}

greedy = ({{"nvidia.com/gpu": "1", "cpu": "4"}}, {{"cpu": "500m"}})
job = {{"template": template(*greedy, restartPolicy="Never")}}
fair = server({{"nvidia.com/gpu": "1", "cpu": "4000m", "memory": "92160Mi"}})
k8s.apps.v1.Deployment("fair", metadata=here, spec=fair)
k8s.apps.v1.Deployment("deployment", metadata=here, spec=server(*greedy))
k8s.apps.v1.StatefulSet("statefulset", metadata=here, spec=server(*greedy, serviceName="s"))
k8s.batch.v1.Job("job", metadata=here, spec=job)
k8s.batch.v1.CronJob("cronjob", metadata=here, spec={{"schedule": "0 0 * * *", "jobTemplate": {{"spec": job}}}})
k8s.core.v1.Pod("pod", metadata=here, spec=template(*greedy)["spec"])
script = {{"host": "gpuyard-lab", "folder": "{folder}", "path": "jobs/big.sh", "content": "", "stack": "s"}}
request = {{"kind": "job", "gpus": 1, "cpus": 5, "account": "lab"}}
options = pulumi.ResourceOptions(provider=Provider("hpc", kind="slurm", batch='{{"ssh": "gpuyard-lab"}}'))
PluginResource("big", FileInputs, script | {{"cluster": "hpc", "request": request}}, options)
"""


@pytest.mark.parametrize("older_cli", [False, True])
def test_it_applies_the_stacks_rules_to_a_program_that_skips_them(tmp_path, older_cli, kube, hpc, folder):
    project = Project(tmp_path / "project", older_cli=older_cli)
    project.write("site.yaml", "kind: kubernetes\nper_gpu: {cpus: 4, memory: 90GB}\n")
    project.declare(clusters={"kube": kube | {"site": "site.yaml"}, "hpc": hpc})
    project.write("__main__.py", PLAIN_PROGRAM.format(namespace=kube["namespace"], folder=folder))
    said = project.preview("--policy-pack", "policies", fails=True).said
    for name in ("deployment", "statefulset", "job", "cronjob", "pod"):
        assert f"[cpus-per-gpu] {name} asks for 4.5 CPUs with 1 GPU" in said
    assert "[cpus-per-gpu] big asks for 5 CPUs with 1 GPU" in said
    assert "fair asks" not in said


def test_it_enforces_its_own_site_on_a_stack_that_declares_no_rules(project, kube, namespace, folder):
    greedy = {"gpus": 1, "cpus": 5, "run": "true", "waive": {"cpus-per-gpu": "we need them"}}
    project.declare(
        clusters={"kube": kube, "hpc": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder, "account": "lab"}},
        jobs={"train": greedy | {"cluster": "hpc", "image": SIF}},
        services={"web": greedy | {"cluster": "kube", "image": BASE_IMAGE}},
    )
    project.gpuyard("check")
    inline = {"kind": "kubernetes", "per_gpu": {"cpus": 4}}
    config = project.write("sites.json", json.dumps({"site-rules": {"site": ["twcc", inline]}}))
    said = project.pulumi("up", "--yes", "--policy-pack", "policies", "--policy-pack-config", config, check=False).said
    assert "[cpus-per-gpu] jobs/train.sh@hpc asks for 5 CPUs with 1 GPU" in said
    assert "[cpus-per-gpu] web@kube asks for 5 CPUs with 1 GPU" in said
    assert (namespace.names(), ssh(f"ls {folder} 2>/dev/null || true")) == ([], "")


def test_totals_stop_an_up_in_its_preview_and_a_waiver_is_shown(project, kube, namespace):
    web = {"image": BASE_IMAGE, "gpus": 1, "cpus": 2, "replicas": 2, "run": "true", "waive": {"cpus-per-gpu": "agreed"}}
    project.declare(clusters={"kube": kube | {"per_gpu": {"cpus": 1}}}, services={"web": web})
    site = {"kind": "kubernetes", "quota": {"gpus": 1}}
    config = project.write("quota.json", json.dumps({"site-rules": {"site": site}}))
    done = project.pulumi("up", "--yes", "--policy-pack", "policies", "--policy-pack-config", config, check=False)
    assert "[quota] web@kube takes 2 GPUs, but `quota.gpus` is 1 GPU" in done.said
    assert re.search(r"\[cpus-per-gpu\] web@kube asks .* Waived: agreed", done.said)
    assert (bool(done.returncode), namespace.names()) == (True, [])
