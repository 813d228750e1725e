"""What `venv`, `conda`, `script` and a missing image come to, offline."""

import json
from pathlib import Path

import pulumi
import pytest

from gpuyard.artifacts.environment.packages import site_options
from gpuyard.execution.needs import Artifacts
from gpuyard.offline import render_offline
from gpuyard.resources import declare_stack
from tests.support.mocked import Resources

SLURM = "kind: slurm, ssh: h"
PYPROJECT = '[project]\nname = "a"\nversion = "{}"\ndependencies = ["{}"]\n'


@pytest.fixture
def bare_job(plan_of):
    """Plans a job with no image, on line 5, beside these files."""

    def plan(keys, cluster=SLURM, files=None):
        for name, text in (files or {}).items():
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        keys += "" if "script:" in keys else ", run: x"
        return plan_of(f"gpuyard:clusters:\n  c: {{{cluster}}}\ngpuyard:jobs:\n  train: {{{keys}}}")

    return plan


def name_of(plan):
    assert plan.findings == []
    return Artifacts().of(plan.jobs[0]).environment.id


@pytest.mark.parametrize(
    ("keys", "cluster", "files", "place", "said"),
    [
        ("venv: {requirements: gone.txt}", SLURM, {}, "stack.yaml:5", "there is no gone.txt"),
        ("conda: gone.yml", SLURM, {}, "stack.yaml:5", "there is no gone.yml"),
        ("venv: {project: .}", SLURM, {}, "stack.yaml:5", "there is no pyproject.toml"),
        ("venv: {project: .}", SLURM, {"pyproject.toml": "[project]\nname = \n"}, "pyproject.toml:2", "not valid TOML"),
        ("venv: {requirements: r.txt}", SLURM, {"r.txt": "numpy\n-e .\n"}, "r.txt:2", "Add `project: .`"),
        ("conda: e.yml", SLURM, {"e.yml": "name: a\ndependencies: 3\n"}, "e.yml:2", "should be a list"),
        ("venv: {python: 3.1.2.3}", SLURM, {}, "stack.yaml:5", "not a version of Python"),
        ("venv: {path: ~/a, pip: b}", SLURM, {}, "stack.yaml:5", "never changes a virtualenv"),
        ("venv: a, conda: {name: b}", SLURM, {}, "stack.yaml:5", "both `venv` and `conda`"),
        ("mounts: '/a:/b'", SLURM, {}, "stack.yaml:5", "no container to mount them in"),
        ("gpus: 0", "kind: kubernetes", {}, "stack.yaml:5", "Add `image:`"),
        ("image: 'a:1'", "kind: local", {}, "stack.yaml:5", "use `kind: podman`"),
        ("script: gone.sh", SLURM, {}, "stack.yaml:5", "there is no script gone.sh"),
        ("script: j.sh, gpus: 2", SLURM, {"j.sh": "true"}, "stack.yaml:5", "say it in the script"),
        ("script: j.sh", "kind: local", {"j.sh": "true"}, "stack.yaml:5", "Put its commands in `run`"),
        ("script: j.sh", SLURM, {"j.sh": "#!/bin/sh\n#PBS -l ncpus=2\n"}, "j.sh:2", "This is a pbs script"),
        (
            "script: j.sh",
            "site: twcc, account: a",
            {"j.sh": "\n#SBATCH -t 5 -G 1\n#SBATCH -c 6\n"},
            "j.sh:3",
            "at most 4 CPUs",
        ),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(bare_job, keys, cluster, files, place, said):
    (found,) = (each for each in bare_job(keys, cluster, files).findings if each.severity == "error")
    assert (f"{Path(found.file).name}:{found.line}", said in str(found)) == (place, True), str(found)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("keys", "name", "text"),
    [
        ("venv: {requirements: r.txt}", "r.txt", "numpy\nscipy\n"),
        ("conda: e.yml", "e.yml", "dependencies:\n  - numpy\n"),
        ("venv: {project: .}", "pyproject.toml", PYPROJECT.format(1, "numpy")),
    ],
)
def test_a_file_from_windows_names_the_same_environment(bare_job, keys, name, text, encoding):
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert name_of(bare_job(keys, files={name: saved})) == name_of(bare_job(keys, files={name: text}))


def test_only_what_is_installed_names_an_environment(bare_job):
    def name(version, package, more=""):
        return name_of(
            bare_job(f"venv: {{project: .}}{more}", files={"pyproject.toml": PYPROJECT.format(version, package)})
        )

    assert name(1, "numpy") == name(2, "numpy", ", code: ., gpus: 2")
    assert len({name(1, "numpy"), name(1, "scipy"), name(1, "numpy", ", modules: python/3.12")}) == 3


@pytest.mark.parametrize(
    ("more", "cluster", "cuda"),
    [
        ("0", "", None),
        ("1", ", driver: '535.104'", "12.2"),
        ("1, cuda: '11.8'", "", "11.8"),
        ("1", ", gpu_flag: rocm", None),
    ],
)
def test_a_solver_on_a_login_node_is_told_of_the_nodes_cuda(bare_job, more, cluster, cuda):
    plan = bare_job(f"conda: e.yml, gpus: {more}", SLURM + cluster, {"e.yml": "dependencies: [pytorch]"})
    assert declared(plan).get("cuda") == cuda


def declared(plan):
    def program():
        pulumi.runtime.set_all_config({key: json.dumps(value) for key, value in plan.stack.own_config.items()})
        declare_stack()

    Path("Pulumi.yaml").write_text("name: gpuyard\n")
    Path("Pulumi.dev.yaml").write_text(Path("stack.yaml").read_text())
    return next(inputs for (kind, _), inputs in Resources().run(program).inputs.items() if kind == "Environment")


def test_pips_settings_become_uvs_and_the_later_file_wins():
    files = ["[global]\nindex-url = http://a\nfind-links = /old\n", "[install]\nFIND_LINKS=/w1 /w2\nNO_INDEX=1\n"]
    settings = "gpuyard-pip-file\n".join(files)
    assert site_options(settings, False) == [
        "--find-links=/w1",
        "--find-links=/w2",
        "--index-url=http://a",
        "--no-index",
    ]
    assert "--index-url=http://a" not in site_options(settings, True)


def test_a_script_is_costed_by_its_directives_and_keys_override_them(bare_job):
    files = {"j.sh": "#!/bin/bash\n#SBATCH --gres=gpu:2 -t 10 -A theirs\nsrun a\n"}
    plan = bare_job("script: j.sh, time: 20m, account: mine", "site: twcc", files)
    request, (text,) = plan.jobs[0].request, render_offline(plan).values()
    assert (request.gpus, request.time_s, request.account) == (2, 1200, "mine")
    assert text.index("-A theirs") < text.index("--account=mine") < text.index("--time=00:20:00") < text.index("srun a")


def test_a_default_cluster_serves_the_workloads_that_name_none(plan_of):
    stack = "gpuyard:clusters: {a: {kind: local}, b: {kind: local}}\ngpuyard:jobs: {one: {run: x}, two: {run: x, cluster: a}}"
    assert "gpuyard:default_cluster" in plan_of(stack).findings[0].fix
    assert [job.cluster.name for job in plan_of(f"{stack}\ngpuyard:default_cluster: b").jobs] == ["b", "a"]
    assert [found.line for found in plan_of(f"{stack}\ngpuyard:default_cluster: c").findings] == [4]
