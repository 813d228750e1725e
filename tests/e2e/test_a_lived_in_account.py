"""An account as people have it: Lmod with a hierarchy, a proxy, a conda hook, SBATCH_ACCOUNT, and `exec tcsh` at the end."""

import json
import os
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpuyard.schedulers.slurm.scheduler import Slurm
from tests.support.every_kind import push_python
from tests.support.lab import SIF, eventually, ssh
from tests.support.logins import own_login
from tests.support.podman_hosts import own_corner
from tests.support.project import Project

PROFILE = """export PATH=$HOME/bin:$PATH
unset -f module ml _module_raw; unset MODULESHOME MODULEPATH LOADEDMODULES
. {lmod}/init/bash
export MODULEPATH={top}/modules/core
module load site
export SBATCH_ACCOUNT=mst000000 https_proxy=http://127.0.0.1:9 MY_TOKEN=mine DATASETS=/opt/images HF_HOME={top}/cache
export CURL_CA_BUNDLE=/etc/protocols PYTHONPATH={top}/site:$HOME/lib APPTAINER_TMPDIR={top}/unpacking
# >>> conda initialize >>>
conda() {{ echo "conda $*"; }}
export CONDA_PREFIX=$HOME/miniconda3 CC=$HOME/miniconda3/bin/cc
# <<< conda initialize <<<
exec tcsh
"""
MODULES = {
    "core/site/1.lua": 'prepend_path("PYTHONPATH", "{top}/site") setenv("TMPDIR", "{top}/tmp")',
    "core/gcc/13.lua": 'prepend_path("MODULEPATH", "{top}/modules/gcc")',
    "gcc/apptainer/1.4.lua": 'prepend_path("PATH", "{apptainer}")',
}
# Each notes its arguments, and hands over to the real one.
SPY = '#!/bin/sh\necho "$(date +%s) ${0##*/} $*" >>"$HOME/asked"\nexec /usr/bin/"${0##*/}" "$@"\n'
SHOW = "import json, os, subprocess; subprocess.check_call(['mktemp']); open(os.environ.get('HF_HOME', '.') + '/x', 'w'); print(json.dumps(dict(os.environ)))"
JOB = {"image": SIF, "time": "5m", "memory": "512MB", "cpus": 2, "run": f'python3 -c "{SHOW}" | tail -n 1'}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("account")
    with own_corner() as (owner, top):
        places = {
            "top": top,
            "lmod": os.environ["LAB_LMOD"],
            "apptainer": Path(shutil.which("apptainer")).resolve().parent,
        }
        files = {
            "home/.bash_profile": PROFILE.format(**places),
            "site/json.py": "raise SystemExit('the site shadows the image')",
        }
        files |= {f"modules/{name}": text.format(**places) for name, text in MODULES.items()} | {
            "home/bin/squeue": SPY,
            "home/bin/sacct": SPY,
        }
        written = (f"mkdir -p $(dirname {name}); printf %s {shlex.quote(text)} >{name}" for name, text in files.items())
        ssh(
            "\n".join(
                [f"mkdir -p {top}/{{tmp,cache,home/lib}}; cd {top}", *written, "chmod +x home/bin/*; chmod a-w site"]
            )
        )
        with own_login(folder, f"export HOME={top}/home") as config:
            project = Project(folder / "project")
            project.top, project.owner = top, owner
            project.env |= {"GPUYARD_SSH_CONFIG": config, "XDG_CACHE_HOME": str(folder / "cache")}
            project.env |= dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:9") | {
                "no_proxy": "",
                "NO_PROXY": "",
            }
            cluster = {
                "kind": "slurm",
                "ssh": "relayed",
                "default_dir": f"{top}/{{account}}-stack",
                "modules": ["gcc/13", "apptainer/1.4"],
            }
            cluster |= {"dir": f"{top}/stack", "memory_directive": "mem-per-cpu", "directives": {"no-requeue": True}}
            project.declare(clusters={"c": cluster}, jobs={"show": JOB})
            project.up("--policy-pack", "policies")
            yield project
        ssh(f"chmod -R u+w {top}; rm -rf {top}", check=False)


def variables(stack, *settings):
    return json.loads(stack.gpuyard("run", "show", *(f"--set={each}" for each in settings)).stdout)


def test_a_container_gets_only_variables_that_make_sense_in_it(stack):
    seen = variables(stack)
    assert [name for name in ("CC", "CONDA_PREFIX", "DATASETS") if name in seen] == []
    expected = {"PYTHONPATH": f"{stack.top}/home/lib", "TMPDIR": f"{stack.top}/tmp", "MY_TOKEN": "mine"}
    expected |= {
        "SLURM_JOB_ACCOUNT": "mst000000",
        "SLURM_MEM_PER_CPU": "256",
        "CURL_CA_BUNDLE": "/.gpuyard-CURL_CA_BUNDLE",
    }
    assert {name: seen.get(name) for name in expected} == expected
    assert ssh(f"ls {stack.top}/cache") == "x\n"


@pytest.mark.parametrize("image", [SIF, ""])
def test_clean_env_passes_only_what_the_job_declares(stack, image):
    seen = variables(stack, f"image={image}", "clean_env=true", "account=lab", "env.A=${MY_TOKEN}", "setup=export B=2")
    assert [name for name in ("https_proxy", "HF_HOME", "PYTHONPATH", "CC", "LMOD_CMD") if name in seen] == []
    assert [seen.get(name) for name in ("A", "B", "SLURM_JOB_ACCOUNT", "NNODES")] == ["mine", "2", "lab", "1"]


def test_exec_works_with_an_option_that_only_sbatch_has(stack):
    assert stack.gpuyard("exec", "show", "--", "sh", "-c", "echo $SLURM_JOB_ACCOUNT").stdout == "mst000000\n"


def test_discover_finds_a_runtime_behind_a_hierarchy(stack):
    assert "modules: [gcc/13, apptainer/1.4]" in stack.gpuyard("discover", "relayed").stdout


def test_a_run_that_succeeds_at_once_costs_the_scheduler_no_question(stack):
    run_id = stack.gpuyard("run", "show", "--set=run=sleep 1", "--detach").stdout.strip()
    eventually(lambda: "0 1" in ssh(f"cat {stack.top}/stack/.gpuyard/runs/show/{run_id}@exit || true"))
    ssh(f": >{stack.top}/home/asked")
    stack.gpuyard("logs", "-f", "show")
    assert len(ssh(f"cat {stack.top}/home/asked").splitlines()) == 1


@pytest.mark.slow
def test_three_followers_ask_the_scheduler_once_a_minute(stack):
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(stack.gpuyard, "run", "show", "--set=run=sleep 200") for _ in range(3)]
        time.sleep(70)
        ssh(f": >{stack.top}/home/asked")
        [each.result() for each in runs]
    assert 1 <= len(ssh(f"cat {stack.top}/home/asked").splitlines()) <= 3


def test_a_pull_is_capped_unpacks_where_the_user_says_and_ends_with_its_up(stack):
    registry = {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}
    stack.declare(registries={"lab": registry}, jobs={"show": JOB | {"image": push_python(stack.owner)}})
    # The brackets keep the pattern from finding the shell that holds it.
    packing = f"pgrep -af '[m]ksquashfs.*{stack.top}/unpacking'"
    with stack.up_in_background() as up:
        seen = ssh(f"for _ in $(seq 1200); do {packing} && break; sleep 0.05; done")
        assert "-processors 2 -mem 512M" in seen, up.said()
        ssh(f"kill -STOP {seen.split()[0]}")
    eventually(
        lambda: (
            not ssh(f"{packing} || true")
            or ssh(f"grep -c 'Pnd:.*4000$' /proc/{seen.split()[0]}/status || true").strip() != "0"
        )
    )
    ssh(f"kill -CONT {seen.split()[0]}", check=False)
    eventually(lambda: not ssh(f"ls {stack.top}/unpacking {stack.top}/stack/images | grep -E 'gpuyard-|sif' || true"))


def test_a_job_that_is_submitted_from_within_an_allocation_inherits_nothing_of_it(tmp_path):
    script = "#!/bin/bash\n#SBATCH --mem=100M --time=1 --output=%j.out\nsrun echo inner"
    submit = f"printf %s {shlex.quote(script)} >job.sh\n{Slurm().submit('job.sh')}\necho $id"
    with own_corner() as (_, top):
        job_id = ssh(f"mkdir -p {top}; cd {top}; srun --mem-per-cpu=50M --time=1 bash -c {shlex.quote(submit)}").strip()
        assert eventually(lambda: ssh(f"cat {top}/{job_id}.out || true")) == "inner\n"


def test_a_new_stack_goes_to_the_sites_large_storage_and_an_old_one_stays_at_home(stack, tmp_path):
    cluster = {"kind": "slurm", "ssh": "relayed", "account": "lab", "slurm_cluster": "lab"}
    roomy = cluster | {"default_dir": f"{stack.top}/{{account}}"}
    for name, first, expected in (("old", cluster, "home/gpuyard"), ("new", roomy, "lab")):
        project = Project(tmp_path / name, name)
        project.env = stack.env
        project.declare(clusters={"c": first}, jobs={name: {"run": "echo $GPUYARD_DIR", "time": "5m"}})
        project.up()
        project.declare(clusters={"c": roomy})
        assert project.gpuyard("run", name, "--yes").stdout == f"{stack.top}/{expected}\n"
        assert [step for step in project.up().steps if step[1] != "Folder"] == []
