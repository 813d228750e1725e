"""Scripts that `up` wrote, handed to the real sbatch."""

import json
import secrets
import shlex

import pytest

from tests.support.awkward import VALUES
from tests.support.lab import SIF, ssh
from tests.support.project import Project

DUMP_ENV = 'python3 -c \'import json, os; json.dump(dict(os.environ), open("env" + os.environ.get("RANK", os.environ["NODE_RANK"]), "w"))\''
NOTE = 'it\'s "odd" # \\ é'
SECRET = "s3cret's $(x)\n,two"


@pytest.fixture(scope="module")
def top():
    path = f"/work/alice/t{secrets.token_hex(4)}"
    yield path
    ssh(f"rm -rf {path}")


@pytest.fixture(scope="module")
def home(top):
    """A folder whose name a directive, a shell and a log pattern could each misread."""
    return f"{top}/it's 50%j #1"


@pytest.fixture(scope="module", autouse=True)
def _scripts(tmp_path_factory, top, home):
    project = Project(tmp_path_factory.mktemp("slurm") / "project")
    project.env["HF_TOKEN"] = SECRET
    twcc = {"site": "twcc", "ssh": "gpuyard-lab", "account": "mst000000", "dir": home}
    twcc["volumes"] = {"data": {"path": f"{top}/data"}}
    small = {"cluster": "twcc", "image": SIF, "gpus": 1, "time": "5m", "run": DUMP_ENV}
    values = {"env": VALUES | {"PATH": "/extra:${PATH}"}, "secrets": ["HF_TOKEN"]}
    project.declare(
        clusters={"twcc": twcc, "aniti": {"site": "aniti", "ssh": "gpuyard-lab", "dir": f"{top}/aniti"}},
        jobs={
            "values": small | values | {"directives": {"mail-user": NOTE, "mail-type": "FAIL", "no-requeue": True}},
            "nodes": small | {"nodes": 2, "gpus": "V100:2"},
            "fails": small
            | {"nodes": 2, "gpus": 2, "launch": "per-gpu", "run": '[ "$RANK" != 3 ] || exit 5\nsleep 200'},
            "mounts": small
            | {
                "mounts": ["data/new:/data", "/opt/images:/sifs:ro"],
                "output": f"{top}/out",
                "run": "ls /sifs >/data/seen; touch here\ntouch /sifs/x\ntouch never",
            },
            "missing": small | {"mounts": [f"{top}/absent:/data:ro"]},
            "aniti": small | values | {"cluster": "aniti", "gpus": 2, "cpus": 6},
        },
    )
    project.up()


def submit(folder, name):
    """The job's status, what Slurm knows of it, and its log."""
    place = f"cd {shlex.quote(folder)}"
    job, status = ssh(f"{place}; s=0; sbatch --wait --parsable jobs/{name}.sh || s=$?; echo $s").split()
    return int(status), ssh(f"scontrol show job {job}"), ssh(f"{place}; cat logs/{name}-{job}.out")


def environment(folder, name, rank=0):
    return json.loads(ssh(f"cat {shlex.quote(folder)}/results/{name}/env{rank}"))


def test_values_and_secrets_arrive_byte_for_byte(home):
    status, known, log = submit(home, "values")
    assert status == 0, log
    seen = environment(home, "values")
    assert {name: seen[name] for name in VALUES} == VALUES
    assert (seen["HF_TOKEN"], seen["PATH"][:8], seen["UCX_NET_DEVICES"]) == (SECRET, "/extra:/", "mlx5_0:1")
    assert f"MailUser={NOTE} " in known
    assert all(part in known for part in ("Account=mst000000", "NumNodes=1", "NumCPUs=4", "Requeue=0"))


def test_one_task_a_node_gets_what_torchrun_needs(home):
    assert submit(home, "nodes")[0] == 0
    first, second = (environment(home, "nodes", rank) for rank in (0, 1))
    for rank, seen in enumerate((first, second)):
        expected = {"MASTER_ADDR": "gn1", "MASTER_PORT": first["MASTER_PORT"], "NODE_RANK": str(rank), "NNODES": "2"}
        expected |= {f"PET_{name}": value for name, value in expected.items()}
        expected |= {"GPUS_PER_NODE": "2", "PET_NPROC_PER_NODE": "2", "WORLD_SIZE": "4", "RESTART_COUNT": "0"}
        expected |= {"RUN_ID": seen["SLURM_JOB_ID"], "OUTPUT_DIR": f"{home}/results/nodes", "SLURM_CPUS_PER_TASK": "8"}
        assert {name: seen.get(name) for name in expected} == expected
        assert len(seen["CUDA_VISIBLE_DEVICES"].split(",")) == 2


def test_one_failing_rank_stops_the_others_and_gives_the_job_its_status(home):
    status, _, log = submit(home, "fails")
    assert status == 5
    assert "a task on gn2 failed with status 5" in log


def test_mounts(home, top):
    status, _, log = submit(home, "mounts")
    assert (status, "Read-only" in log) == (1, True)
    assert "python.sif" in ssh(f"cat {top}/data/new/seen")
    assert ssh(f"ls {top}/out") == "here\n"
    status, _, log = submit(home, "missing")
    assert (status != 0, f"{top}/absent" in log) == (True, True)


def test_anitis_directives_under_singularity_3(top):
    status, known, log = submit(f"{top}/aniti", "aniti")
    assert status == 0, log
    assert all(part in known for part in ("Partition=GPU-Nodes", "NumCPUs=6", "mem=60G", "GresEnforceBind=Yes"))
    seen = environment(f"{top}/aniti", "aniti")
    assert {name: seen[name] for name in VALUES} == VALUES
    assert "APPTAINER_NAME" not in seen
