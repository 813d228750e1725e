"""examples/python, through the real Pulumi CLI."""

import secrets
import shutil

from tests.support.lab import REPOSITORY, SIF, eventually, ssh, through_ingress

EXAMPLE = REPOSITORY / "examples/python"


def test_the_example(project, kube, lab_registry, folder):
    text = (EXAMPLE / "__main__.py").read_text()
    shutil.copytree(EXAMPLE / "src", project.folder / "src")
    # The example's own project has another name, and so its keys are apart from ours.
    program = project.write("__main__.py", text := text.replace("pulumi.Config()", 'pulumi.Config("sweep")'))
    token = secrets.token_hex(10)
    settings = {
        "dir": folder,
        "registry": lab_registry["url"],
        "namespace": kube["namespace"],
        "domain": kube["domain"],
    }
    plain = [f"--plaintext=sweep:{key}={value}" for key, value in settings.items()]
    project.pulumi("config", "set-all", *plain, f"--secret=sweep:hf_token={token}")

    program.write_text(text.replace("cpus=8", "cpus=9"))
    line = text[: text.index("cpus=8")].count("\n") + 1
    said = project.up(fails=True).said
    assert f"__main__.py:{line}: error [cpus-per-gpu] job `train-0.5` asks for 9 CPUs with 2 GPUs" in said
    assert "Set `cpus=8`" in said
    assert ssh(f"ls -d {folder} 2>/dev/null || true") == ""

    program.write_text(text)
    project.up()
    outputs = project.outputs()
    assert outputs["scripts"] == {name: f"{folder}/jobs/{name}.sh" for name in ("train-0.1", "train-0.5")}
    assert (outputs["url"], outputs["digest"][:7]) == (f"http://web.{kube['domain']}:8080/", "sha256:")
    page = eventually(lambda: through_ingress(f"web.{kube['domain']}"))
    assert page.text == f"Prepared by run {outputs['prepare']}.\n"

    project.gpuyard("submit", "train-0.1")
    assert project.up().steps == []
    assert "x = 3.00 on 2 GPUs, with a token of 20 characters" in project.gpuyard("logs", "-f", "train-0.1").stdout
    assert {run["name"]: run["state"] for run in project.runs("prepare", "web")} == {
        "prepare": "succeeded",
        "web": "running",
    }
    kept = project.stored_text() + (project.folder / ".gpuyard/dev.json").read_text() + ssh(f"cat {folder}/jobs/*")
    assert token not in kept
    assert project.env["LAB_REGISTRY_PASSWORD"] not in kept


# With the program's own check out of the way, only the pack can refuse.
UNCHECKED = """
import gpuyard
from gpuyard import rules

rules.check_plan = lambda plan: []
with gpuyard.stack():
    own = gpuyard.Cluster("own", kind="slurm", ssh="gpuyard-lab", dir="{folder}/own", per_gpu={{"cpus": 2}})
    gpuyard.Job("three", cluster=own, image="{image}", gpus=1, cpus=3, run="true")
    gpuyard.Job("five", cluster="hpc", image="{image}", gpus=1, cpus=5, run="true")
"""


def test_the_pack_knows_the_clusters_of_a_program_and_of_an_include(project, folder):
    project.write("team.yaml", f"clusters:\n  hpc: {{site: twcc, ssh: gpuyard-lab, account: lab, dir: {folder}}}\n")
    project.declare(include=["team.yaml"])
    project.write("__main__.py", UNCHECKED.format(folder=folder, image=SIF))
    said = project.preview("--policy-pack", "policies", fails=True).said
    assert "[cpus-per-gpu] jobs/three.sh@own asks for 3 CPUs with 1 GPU" in said
    assert "[cpus-per-gpu] jobs/five.sh@hpc asks for 5 CPUs with 1 GPU" in said
    assert not (project.folder / ".gpuyard").exists()
