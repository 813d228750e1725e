"""GPU models by any of their names, and what each kind of cluster is told."""

import re

import pytest
import yaml

from gpuyard import sites
from gpuyard.findings import Origin
from gpuyard.offline import render_offline
from gpuyard.plan.gpu_models import same_model
from gpuyard.sites.gpu_tables import gpus_named

TWCC, META, SLURM = "site: twcc, account: x", "site: metacentrum", "kind: slurm, ssh: h"
MIXED = f"{SLURM}, gpu_models: [V100 16GB, A40]"
NO_SIZE = f"{SLURM}, queues: {{q: {{node: {{gpu_model: V100}}}}}}"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("v100", "Tesla-V100-SXM2-32GB", True),
        ("V100-32GB", "tesla_v100-pcie-32gb", True),
        ("V100-32GB", "V100-16GB", False),
        ("rtx8000", "Quadro RTX 8000", True),
        ("mi250", "MI250X", True),
        ("A100-80GB-PCIe-SHARED", "a100", True),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "a100_1g.5gb", True),
        ("a100_1g.5gb", "a100", False),
        ("a10", "a100", False),
        ("l4", "l40", False),
        ("l40", "l40s", False),
        ("Next Year", "next_year", True),
    ],
)
def test_same_model(one, other, same):
    assert (same_model(one, other), same_model(other, one)) == (same, same)


@pytest.mark.parametrize("site", sites.built_in())
def test_the_table_has_every_model_of_a_profile(site):
    cluster = sites.read_cluster("c", {"site": site}, Origin(), None).spec
    models = [*cluster.gpu_models, *cluster.gpu_types, *(queue.node.gpu_model for queue in cluster.queues.values())]
    assert [model for model in models if model and not gpus_named(model)] == []


@pytest.mark.parametrize(
    ("cluster", "passes", "fails", "rule", "severity"),
    [
        (TWCC, "gpus: Tesla-V100-SXM2-32GB:1", "gpus: V100-16GB:1", "gpu-model", "error"),
        ("site: aniti", "gpus: rtx8000:1", "gpus: rtx800:1", "gpu-model", "error"),
        ("site: lumi, account: project_1", "gpus: mi250:1", "gpus: mi25:1", "gpu-model", "error"),
        ("site: narval", "gpus: A100-40GB:1", "gpus: A100-80GB:1", "gpu-model", "error"),
        (f"{SLURM}, node: {{gpu_model: V100, gpu_memory: 24GB}}", "gpus: v100:1", "gpus: V100-32GB:1", "gpu-model", "error"),
        (f"{SLURM}, node: {{gpu_model: H100, gpu_memory: 80GB}}", "gpus: H100-80GB:1", "gpus: h100_nvl:1", "gpu-model", "error"),
        (MIXED, "gpus: v100:1", "gpus: V100-32GB:1", "gpu-model", "error"),
        (f"{MIXED}, unconfirmed: gpu_models", "gpus: a40:1", "gpus: a4:1", "gpu-model", "warning"),
        (f"{SLURM}, gpu_models: [mystery]", "gpus: Mystery:1", "gpus: other:1", "gpu-model", "error"),
        (META, "gpus: 1, gpu_memory: 94GB", "gpus: 1, gpu_memory: 95GB", "gpu-memory", "error"),
        (META, "gpus: 1, directives: {gpu_mem: 94gb}", "gpus: 1, directives: {gpu_mem: 95gb}", "gpu-memory", "error"),
        (META, "gpus: 1, directives: {gpu_cap: sm_90}", "gpus: 1, directives: {gpu_cap: compute_100}", "gpu-model", "error"),
        ("kind: pbs, ssh: h, gpu_models: K80", "gpus: 1, gpu_memory: 12GB", "gpus: 1, gpu_memory: 13GB", "gpu-memory", "warning"),
        (NO_SIZE.replace("slurm", "pbs"), "gpus: 1, gpu_memory: 32GB", "gpus: 1, gpu_memory: 33GB", "gpu-memory", "error"),
        (NO_SIZE, "gpus: v100:1", "gpus: V100-32GB:1", "gpu-memory", "warning"),
    ],
)  # fmt: skip
def test_boundaries_and_their_fixes(one_job, cluster, passes, fails, rule, severity):
    def findings(keys):
        return one_job(f"{keys}, time: 1h, memory: 4GB", cluster).findings

    (found,) = findings(fails)
    key, value = re.search(r"`(\w+): (.+?)`", found.fix).groups()
    mended = re.sub(rf"\b{key}: [^,}}]+", f"{key}: {value}", fails)
    assert ((found.rule, found.severity), findings(passes), findings(mended)) == ((rule, severity), [], [])


@pytest.mark.parametrize(
    ("site", "keys", "queue"),
    [
        ("jean-zay", "gpus: v100:1", "gpu_p13"),
        ("jean-zay", "gpus: V100-32GB:1", "gpu_p2s"),
        ("jean-zay", "gpus: 1, gpu_memory: 32GB", "gpu_p2s"),
        ("jean-zay", "gpus: 1, gpu_memory: 33GB", "a100"),
        ("narval", "gpus: NVIDIA-A100-SXM4-40GB:1", "gpu"),
    ],
)
def test_the_queue_is_one_that_is_sure_to_have_it(one_job, site, keys, queue):
    plan = one_job(f"{keys}, time: 1h", f"site: {site}")
    assert (plan.jobs[0].request.queue, plan.findings) == (queue, [])


@pytest.mark.parametrize(
    ("cluster", "model", "word"),
    [
        ("site: narval", "A100-40GB", "a100"),
        (f"{SLURM}, gpu_types: {{A100: any, A100 80GB: big}}", "NVIDIA-A100-SXM4-80GB", "big"),
        (f"{SLURM}, gpu_types: {{A100 80GB: big, A100: any}}", "a100", "any"),
        (f"{SLURM}, gpu_types: {{Quadro RTX 8000: q8}}", "rtx8000", "q8"),
    ],
)
def test_slurm_gets_the_sites_word(one_job, cluster, model, word):
    (script,) = render_offline(one_job(f"gpus: {model}:2, time: 1h", cluster)).values()
    assert re.search(r"--(?:gres=gpu:|gpus-per-node=)(.*)", script)[1] == f"{word}:2"


@pytest.mark.parametrize(
    ("gpus", "resource", "label"),
    [
        ("2", "gpu", None),
        ("a40:2", "a40", None),
        ("rtx8000:2", "rtx8000", None),
        ("RTX-A6000:2", "rtxa6000", None),
        ("mig-small:2", "mig-small", None),
        ("NVIDIA-A100-SXM4-80GB:2", "a100", "NVIDIA-A100-SXM4-80GB"),
        ("rtx3090:2", "gpu", "NVIDIA-GeForce-RTX-3090"),
        ("RTX-A5000:2", "gpu", "NVIDIA-RTX-A5000"),
        ("Tesla-V100-SXM2-32GB:2", "gpu", "Tesla-V100-SXM2-32GB"),
    ],
)
def test_a_pod_gets_its_models_resource_or_label(one_job, gpus, resource, label):
    plan = one_job(f"image: 'python:3.12', gpus: {gpus}", "site: nautilus")
    (text,) = render_offline(plan).values()
    (job,) = (found for found in yaml.safe_load_all(text) if found["kind"] == "CronJob")
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert (plan.findings, pod["containers"][0]["resources"]["limits"]) == ([], {f"nvidia.com/{resource}": "2"})
    assert pod.get("nodeSelector", {}) == ({"nvidia.com/gpu.product": label} if label else {})


@pytest.mark.parametrize("model", ["V100-32GB", "A100-80GB", "H100"])
def test_a_model_that_no_label_or_resource_is_sure_to_give_is_refused(one_job, model):
    (found,) = one_job(f"image: 'python:3.12', gpus: {model}:1", "site: nautilus").findings
    assert (found.rule, found.severity, "gpu_types" in found.fix) == ("gpu-model", "error", True)
