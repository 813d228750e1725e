"""Jobs with no image on Slurm and PBS, whose login node has no network and no uv."""

import re
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support import packages
from tests.support.hosts import copy_to, own_folder
from tests.support.lab import eventually, run, ssh
from tests.support.pbs import cluster_keys
from tests.support.project import Project
from tests.support.restoring import restoring_stack_file

WHERE = """import os, sys, birdlib
print("seen", birdlib.VERSION, os.path.basename(sys.prefix), *(os.environ.get(name) for name in sys.argv[1:]))
"""
PYPROJECT = '[project]\nname = "flock"\nversion = "0.1"\nrequires-python = ">=3.9"\ndependencies = ["{}"]\n'
CONDA = "name: ignored\ndependencies:\n  - jq=1.7\nvariables:\n  HABITAT: it's wet\n"
LISTED = {"modules": "wheelhouse", "venv": {"requirements": "requirements.txt"}, "code": "src"}
JOBS = {
    "modules": {"modules": "tides", "run": "tidesolver"},
    "ranks": LISTED
    | {"cluster": ["slurm", "pbs"], "nodes": 2, "gpus": 2, "launch": "per-gpu", "scratch": "1GB", "secrets": "TOKEN"}
    | {"setup": "export FROM_SETUP=yes", "run": 'python where.py RANK TOKEN FROM_SETUP | tee "$SCRATCHDIR/$RANK"'},
    "sweep": LISTED | {"sweep": {"LR": ["a b", "2"]}, "run": "where.py LR"},
    "waits": LISTED | {"run": 'until [ -e "$OUTPUT_DIR/go" ]; do sleep 1; done; python where.py'},
    "project": {"venv": {"project": "flock"}, "code": "flock", "run": "python -m flock"},
    "conda": {"conda": "environment.yml", "gpus": 1, "run": 'jq --version; echo "$HABITAT"'},
    "named": {"conda": {"name": "@/own-conda"}, "run": 'echo "$FROM_HOOK"'},
    "existing": {"venv": {"path": "@/mine"}, "code": "src", "run": "python where.py"},
    "activated": {"setup": "source @/mine/bin/activate", "code": "src", "run": "python where.py"},
}


def site_files(top, folder):
    for version in ("1.0", "2.0"):
        packages.wheel(top / "wheels", "birdlib", version=version)
    files = {
        "modules/wheelhouse": f"#%Module\nsetenv PIP_CONFIG_FILE {folder}/pip.conf\n",
        "pip.conf": f"[global]\nno-index = true\n[install]\nfind-links = {folder}/wheels\n",
        "modules/tides": f"#%Module\nprepend-path PATH {folder}/tides\n",
        "tides/tidesolver": "#!/bin/sh\necho high tide\n",
        "own-conda/conda-meta/history": "",
        "own-conda/bin/tool": "",
        "own-conda/etc/conda/activate.d/hook.sh": "export FROM_HOOK=activated\n",
    }
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    copy_to(top, folder)
    ssh(f"""cd {folder}; chmod +x tides/*; python3 -m venv --without-pip mine
    echo 'VERSION = "own"' >$(echo mine/lib/python*/site-packages)/birdlib.py""")


def at(folder, value):
    if isinstance(value, dict):
        return {key: at(folder, each) for key, each in value.items()}
    return value.replace("@/", f"{folder}/") if isinstance(value, str) else value


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with own_folder() as folder:
        site_files(tmp_path_factory.mktemp("site"), folder)
        project = Project(tmp_path_factory.mktemp("environments") / "project")
        project.dir, project.env["TOKEN"] = f"{folder}/slurm", "hush"
        project.write("requirements.txt", "# The wheelhouse has it.\nbirdlib==1.0\n")
        project.write("src/where.py", WHERE)
        project.write("environment.yml", CONDA)
        project.write("flock/src/flock/__main__.py", "import six; print(six.__version__)")
        # The lock keeps a version that is not the newest.
        for requirement in ("six==1.16.0", "six"):
            pyproject = project.write("flock/pyproject.toml", PYPROJECT.format(requirement))
            run(find_uv_bin(), "lock", cwd=pyproject.parent)
        modules = {"module_paths": f"{folder}/modules", "modules": []}
        project.declare(
            default_cluster="slurm",
            clusters={
                "slurm": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": project.dir, "file_quota": 20, **modules},
                "pbs": cluster_keys(f"{folder}/pbs") | modules,
            },
            jobs={name: {"time": "10m", "memory": "256MB"} | at(folder, keys) for name, keys in JOBS.items()},
        )
        project.first_preview, project.first_up = project.preview(), project.up()
        project.submit("modules", "sweep", "project", "conda", "named", "existing", "activated")
        yield project


def output(stack, name, *options):
    return stack.gpuyard("logs", "-f", name, *options).stdout


def environments(steps):
    return sorted((op, name.partition("-")[0]) for op, kind, name in steps if kind == "Environment")


def folder_of(stack, job):
    return re.search(r"envs/\w+", ssh(f"cat {stack.dir}/jobs/{job}.sh"))[0]


def test_preview_shows_each_environment_once_and_a_second_one_shows_nothing(stack):
    names = ["conda"] * 2 + ["modules"] + ["venv"] * 4
    assert environments(stack.first_preview.steps) == [("create", name) for name in names]
    assert folder_of(stack, "ranks") == folder_of(stack, "sweep")
    assert stack.preview().steps == []


def test_the_missing_tools_are_put_below_dir_and_many_files_warn(stack):
    assert ssh(f"ls {stack.dir}/.gpuyard/cache/tools").split() == ["micromamba", "uv"]
    assert re.search(r"The environment has \d+ files, and the site allows 20\.", stack.first_up.said)


@pytest.mark.parametrize(
    ("job", "printed"),
    [
        ("modules", "high tide\n"),
        ("project", "1.16.0\n"),
        ("conda", "jq-1.7.1\nit's wet\n"),
        ("named", "activated\n"),
        ("existing", "seen own mine\n"),
        ("activated", "seen own mine\n"),
    ],
)
def test_each_form_gives_its_software(stack, job, printed):
    assert output(stack, job) == printed


@pytest.mark.parametrize("cluster", ["slurm", "pbs"])
def test_nodes_secrets_scratch_and_setup_work_with_the_sites_wheelhouse(stack, cluster):
    stack.gpuyard("submit", "--wait", "ranks", "--cluster", cluster)
    kept = ssh(f"cat {Path(stack.dir).with_name(cluster)}/results/ranks/?")
    assert kept.splitlines() == [f"seen 1.0 env {rank} hush yes" for rank in range(4)]


def test_a_sweep_and_exec(stack):
    assert re.findall("seen .*", output(stack, "sweep")) in (
        lines := ["seen 1.0 env a b", "seen 1.0 env 2"],
        lines[::-1],
    )
    assert stack.gpuyard("exec", "sweep", "--", "python", "where.py").stdout == "seen 1.0 env\n"


@pytest.mark.parametrize(
    ("job", "keys", "said"),
    [
        ("sweep", {"venv": {"requirements": "wrong.txt"}}, r"wrong.txt:3: error .* birdlib>=7"),
        ("modules", {"modules": "wrong-module"}, r"yaml:{0}: error .* modules don't load .* 'wrong-module'"),
        ("existing", {"venv": {"path": "~/wrong-venv"}}, r"yaml:{1}: error \S+ There is no environment `~/wrong-venv`"),
    ],
)
def test_bad_input_gets_its_line_and_leaves_the_last_good_environment(stack, job, keys, said):
    before = ssh(f"ls {stack.dir}/envs; cat {stack.dir}/jobs/{job}.sh")
    with restoring_stack_file(stack):
        stack.write("wrong.txt", "\n\nbirdlib>=7\n")
        stack.config["jobs"][job] |= keys
        stack.save()
        line = stack.line_of("wrong")
        assert re.search(said.format(line, line - 1), " ".join(stack.up("--refresh=false", fails=True).said.split()))
    assert ssh(f"ls {stack.dir}/envs; cat {stack.dir}/jobs/{job}.sh") == before


def test_code_rebuilds_nothing_a_purge_is_repaired_and_a_half_made_one_is_refused(stack):
    broken = folder_of(stack, "project")
    ssh(f"cd {stack.dir}; rm {broken}/env/lib/python*/site-packages/six.py {folder_of(stack, 'named')}/complete")
    assert "which is not on the cluster" in stack.gpuyard("submit", "named", check=False).said
    stack.write("src/where.py", f"{WHERE}# An edit.\n")
    stack.write("flock/pyproject.toml", PYPROJECT.format("six") + "[tool.ruff]\nline-length = 80\n")
    assert environments(stack.up().steps) == [("update", "conda"), ("update", "venv")]
    stack.submit("project")
    assert (output(stack, "project"), folder_of(stack, "project")) == ("1.16.0\n", broken)


def test_a_live_run_keeps_its_environment(stack):
    old = folder_of(stack, "waits")
    stack.submit("waits")
    stack.write("requirements.txt", "birdlib==2.0\n")
    assert f"{old} stays while a job may need it" in " ".join(stack.up().said.split())
    stack.run_once("waits", "running")
    assert stack.gpuyard("exec", "waits", "--", "python", "where.py").stdout.startswith("seen ")
    ssh(f"touch {stack.dir}/results/waits/go")
    assert output(stack, "waits") == "seen 1.0 env\n"
    eventually(lambda: f"Removed slurm:{old}" in stack.gpuyard("clean").stdout)


@pytest.mark.slow
def test_another_python_and_a_conda_file_with_pip_packages_come_through_this_machine(project, folder):
    project.write("environment.yml", "dependencies:\n  - python=3.10\n  - pip\n  - pip: [six==1.16.0]\n")
    says = "python -c 'import six, sys; print(sys.version_info[1], six.__version__)'"
    project.declare(
        clusters={"slurm": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder}},
        jobs={
            "venv": {
                "venv": {"pip": ["six==1.15.0", "pyyaml"], "python": "3.12"},
                "run": f"{says}; python -c 'import yaml._yaml'",
            },
            "conda": {"conda": "environment.yml", "run": says},
        },
    )
    project.up()
    project.gpuyard("submit", "--wait", "venv", "conda")
    assert (output(project, "venv"), output(project, "conda")) == ("12 1.15.0\n", "10 1.16.0\n")
