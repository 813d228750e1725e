"""A version follows what the user declared, and those that the first release stored are recognised."""

import json
import shutil
from contextlib import chdir
from hashlib import sha256
from pathlib import Path

import pytest

from gpuyard import sites
from gpuyard.backends.batch import format_1 as batch_format_1
from gpuyard.backends.hosts import format_1 as hosts_format_1
from gpuyard.backends.hosts.script import stand_ins
from gpuyard.backends.kubernetes import format_1 as kubernetes_format_1
from gpuyard.execution import layout, version
from gpuyard.execution.needs import Artifacts
from gpuyard.offline import valid_plan
from gpuyard.provider import schema, wire
from gpuyard.provider.diff import diff
from gpuyard.spec.project import find_stack
from tests.snapshots.record import PROJECT, declared

# The first release made this of the same project. It is never edited.
FIRST = json.loads(PROJECT.with_name("format-1.json").read_text())
CLUSTERS = {
    "slurm": "kind: slurm, ssh: h",
    "pbs": "kind: pbs, ssh: h",
    "podman": "kind: podman, hosts: [a, b]",
    "kubernetes": "kind: kubernetes",
}
JOB = "image: 'python:3.12'"


@pytest.fixture(scope="module")
def workloads():
    with chdir(PROJECT):
        return {workload.full_name: workload for workload in valid_plan(find_stack("dev")).workloads}


def test_todays_resources_carry_the_versions_that_the_first_release_stored():
    today = declared()
    assert {name: today[name]["format_1_version"] for name in FIRST["versions"]} == FIRST["versions"]


@pytest.mark.parametrize("path", FIRST["scripts"])
def test_the_first_releases_scripts_are_reproduced_to_the_byte(workloads, path):
    cluster, _, file = path.removesuffix(".sh").partition("/")
    name, _, rank = file.partition(".")
    workload = workloads[f"{name}@{cluster}"]
    needs = Artifacts().of(workload)
    if cluster == "podman":
        text = hosts_format_1.render(workload, needs, stand_ins(workload), int(rank or 0))
    else:
        text = batch_format_1.render(workload, needs, layout.stand_in(workload.cluster.spec.dir))
    assert sha256(text.encode()).hexdigest() == FIRST["scripts"][path]


def test_the_first_releases_idle_notebook_is_reproduced(workloads):
    command = kubernetes_format_1.idle_command(workloads["watched@kubernetes"])
    assert sha256(json.dumps(command).encode()).hexdigest() == FIRST["idle_command"]


@pytest.mark.parametrize(
    ("stored", "changed"),
    [
        ({"version": "first"}, []),
        ({"version": "new", "format_1_version": "other"}, []),
        ({"version": "x"}, ["version"]),
    ],
)
def test_only_the_first_releases_version_of_the_same_job_is_no_change(stored, changed):
    today = {"version": "new", "format_1_version": "first"}
    assert diff(wire.encode(stored), wire.encode(today), schema.RunInputs).diffs == changed


def test_a_change_that_the_first_release_could_not_see_is_not_taken_for_its_version():
    def run(today, first):
        return schema.RunInputs(folder="/d", job="j", version=today, format_1_version=first)

    assert run("b", "same").after_change_from(run("a", "same")).versions == ["b"]
    assert run("b", "other").after_change_from(run("first", "")).versions == ["b", "other"]


@pytest.fixture
def version_of(one_job, tmp_path):
    def of(keys, cluster):
        plan = one_job(keys if "image:" in keys else f"{JOB}, {keys}", cluster)
        assert [finding for finding in plan.findings if finding.severity == "error"] == []
        return version.declared_version(plan.jobs[0], Artifacts())

    (tmp_path / "src").mkdir()
    (tmp_path / "a.env").write_text("A=1\n")
    return of


@pytest.mark.parametrize("kind", CLUSTERS)
def test_each_key_of_the_work_gives_another_version(version_of, kind):
    changes = ["", "run: y", "image: 'python:3.13'", "gpus: 1", "cpus: 2", "memory: 1GB", "time: 1h", "nodes: 2"]
    changes += ["env: {A: 2}", "env_file: a.env", "code: src", "mounts: '/a:/b'", "mounts: '/a:/b:ro'", "array: 2"]
    changes += ["sweep: {A: [1, 2]}", "secrets: A", "workdir: /w", "output: /results/o", "scratch: 1GB"]
    found = [version_of(keys, CLUSTERS[kind]) for keys in changes]
    found += [version_of("gpus: 1", f"{CLUSTERS[kind]}, {keys}") for keys in ("env: {B: 1}", "per_gpu: {cpus: 3}")]
    Path("src/train.py").write_text("1")
    found.append(version_of("code: src", CLUSTERS[kind]))
    assert len(set(found)) == len(found)


@pytest.mark.parametrize("keys", ["modules: cuda", "directives: {constraint: a}", "dir: /other", "account: mine"])
def test_a_clusters_key_that_reaches_the_job_gives_another_version(version_of, keys):
    assert version_of("", f"{CLUSTERS['slurm']}, {keys}") != version_of("", CLUSTERS["slurm"])


def test_taking_back_what_the_site_gives_is_a_change_too(version_of):
    job, twcc = "gpus: 1, time: 1h", "site: twcc, account: x"
    assert version_of(job, f"{twcc}, modules: []") != version_of(job, twcc)


@pytest.mark.parametrize("kind", CLUSTERS)
def test_what_does_not_reach_the_work_leaves_the_version(version_of, kind):
    plain, elsewhere = CLUSTERS[kind], "domain: example.org" if kind == "kubernetes" else "jump: gate"
    same = [version_of(keys, plain) for keys in ("", "submit: on-change", "ports: 6006", "cuda: '12.4'", "nodes: 1")]
    same += [version_of("", f"{plain}, {keys}") for keys in (elsewhere, "budget: 5", "gpu_types: {A100: big}")]
    assert len(set(same)) == 1


def test_a_corrected_built_in_profile_leaves_the_version(version_of, tmp_path, monkeypatch):
    job, cluster = "gpus: 1, time: 1h", "site: twcc, account: x"
    before, profile = version_of(job, cluster), shutil.copy(sites.built_in()["twcc"], tmp_path)
    text = Path(profile).read_text()
    corrected = text.replace("cpus: 4", "cpus: 3").replace("mlx5_0", "mlx5_1").replace("singularity]", "apptainer]")
    Path(profile).write_text(corrected + "automount: [/work]\n")
    monkeypatch.setattr(sites, "built_in", lambda: {"twcc": Path(profile)})
    monkeypatch.setattr(version, "_built_in", version._built_in.__wrapped__)
    assert (corrected != text, version_of(job, cluster)) == (True, before)
