"""What is refused and what is declared on a cluster whose runtime is podman-hpc."""

import json
from pathlib import Path

import pulumi
import pytest

from gpuyard.offline import render_offline
from gpuyard.resources import declare_stack
from tests.support.mocked import Resources

CLUSTER = "kind: slurm, ssh: h, runtime: podman-hpc"
PULLED = "image: 'python:3.12'"


@pytest.mark.parametrize(
    ("cluster", "keys", "line", "reason"),
    [
        (CLUSTER, "image: /a.sif", 5, "can't run a SIF"),
        ("site: perlmutter, account: x", "image: /a.sif, gpus: 1, time: 1h", 5, "can't run a SIF"),
        (CLUSTER.replace("slurm", "pbs"), PULLED, 3, "only under Slurm"),
        (f"{CLUSTER}, gpu_flag: rocm", PULLED, 3, "AMD"),
        (f"{CLUSTER}, sif: {{build: job}}", PULLED, 3, "no SIFs"),
        (f"{CLUSTER}, runtime_options: [--nccl, --mpi]", PULLED, 3, "with --mpi"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(one_job, cluster, keys, line, reason):
    (found,) = one_job(keys, cluster).findings
    assert (found.rule, found.severity, found.line, reason in found.message) == ("unsupported", "error", line, True)


def test_a_definition_file_is_refused(plan_of):
    Path("a.def").write_text("Bootstrap: docker\nFrom: python:3.12\n")
    images = "gpuyard:images: {own: {definition: a.def}}"
    (found,) = plan_of(
        f"gpuyard:clusters: {{c: {{{CLUSTER}}}}}\n{images}\ngpuyard:jobs: {{j: {{image: own, run: x}}}}"
    ).findings
    assert "can't build a definition file" in found.message


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_script_asks_for_gpus_only_if_the_job_has_some(one_job, gpus):
    text = render_offline(one_job(f"{PULLED}, gpus: {gpus}", f"{CLUSTER}, runtime_options: [--nccl]"))["c/train.sh"]
    assert (text.count(" gpuyard_gpu_flag="), '"--nccl"' in text, "command -v apptainer" in text) == (gpus, True, False)


@pytest.mark.parametrize(
    ("image", "registry", "reference"),
    [
        ("python:3.12", None, "docker.io/library/python:3.12"),
        ("own", "r", "registry/image@sha256:1"),
        ("own", None, None),
    ],
)
def test_jobs_share_one_image_that_is_pulled_or_built_there(tmp_path, monkeypatch, image, registry, reference):
    monkeypatch.chdir(tmp_path)
    config = {
        "gpuyard:clusters": {"c": {"kind": "slurm", "ssh": "h", "runtime": "podman-hpc", "registry": registry}},
        "gpuyard:registries": {"r": {"url": "example.org/team"}},
        "gpuyard:images": {"own": {"from": "python:3.12", "pip": ["timm"]}},
        "gpuyard:jobs": {name: {"image": image, "run": "train"} for name in ("one", "two")},
    }
    Path("Pulumi.yaml").write_text("name: gpuyard\n")
    Path("Pulumi.dev.yaml").write_text(json.dumps({"config": config}, indent=1))

    def program():
        pulumi.runtime.set_all_config({key: json.dumps(value) for key, value in config.items()})
        declare_stack()

    declared = Resources().run(program).inputs
    (made,) = (inputs for (kind, _), inputs in declared.items() if kind in ("MigratedImage", "Sif"))
    assert (made.get("reference"), "recipe" in made) == (reference, reference is None)
    assert declared["Tidy", "c"]["keep"] == [made["artifact"]]
    text = declared["File", "jobs/one.sh@c"]["content"]
    assert f':{made["artifact"]}"\n' in text
    assert json.loads(declared["gpuyard", "c"]["batch"])["runtime"] == "podman-hpc"
