"""What sites and newer tools do that the lab doesn't."""

import subprocess
from types import SimpleNamespace

import pytest

from gpuyard.backends.batch import following
from gpuyard.backends.hosts import cdi
from gpuyard.execution.notes import Notes
from gpuyard.execution.run import QueueEntry, Run
from gpuyard.execution.script import own_part
from gpuyard.offline import render_offline
from gpuyard.runtimes.podman.runtime import Podman
from gpuyard.schedulers.slurm.scheduler import Slurm
from gpuyard.spec.project import Project

SLURM = "kind: slurm, ssh: local"


def bash(script, **env):
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, env={"PATH": "/usr/bin:/bin", **env})


@pytest.mark.parametrize(
    ("cluster", "keys", "present", "absent"),
    [
        (f"{SLURM}, memory_directive: mem-per-cpu", "cpus: 3, memory: 10GB", ["--mem-per-cpu=3413M"], ["--mem="]),
        (f"{SLURM}, memory_directive: mem-per-gpu", "gpus: 2, memory: 10GB", ["--mem-per-gpu=5G"], ["--mem="]),
        (f"{SLURM}, slurm_cluster: wice, max_array: 5000", "array: 5000", ["--clusters=wice", "--array=0-4999"], []),
        (f"{SLURM}, runtime_options: [--cleanenv]", "gpus: 1", ["gpuyard_clean_env=True"], ["--cleanenv"]),
        (SLURM, "gpus: 4, mpi: true", ["--ntasks-per-node=4", "gpuyard_flavours=(default pmix pmi2 mpirun)"], []),
        (
            "site: polaris, account: p",
            "gpus: 4",
            ["-l singularity_fakeroot=true", '"--fakeroot"', "/eagle/p/"],
            ["NCCL_"],
        ),
        ("site: polaris, account: p", "gpus: 4, nodes: 2", ["FI_MR_CACHE_MONITOR=userfaultfd"], ["AWS Libfabric"]),
        ("site: lumi, account: project_1", "gpus: 8, nodes: 2", ["NCCL_SOCKET_IFNAME=hsn", "/scratch/project_1/"], []),
        (
            "site: lumi, account: project_1, dir: /flash/a",
            "gpus: 8, nodes: 2, env: {NCCL_SOCKET_IFNAME: hsn0}",
            ["=hsn0"],
            ["/scratch/"],
        ),
    ],
)
def test_a_site_can_be_described(one_job, cluster, keys, present, absent):
    plan = one_job(f"{keys}, time: 30m", cluster)
    (text,) = render_offline(plan).values()
    own = text.partition("# ---- The rest")[0]
    assert (plan.findings, [w for w in present if w not in own], [w for w in absent if w in own]) == ([], [], [])


@pytest.mark.parametrize(
    ("cluster", "keys", "said"),
    [
        (f"{SLURM}, max_array: 100", "array: 101", "at most 100"),
        (SLURM, "directives: {clusters: wice}", "`slurm_cluster: wice`"),
        (SLURM, "directives: {mem-per-cpu: 4G}", "`memory_directive: mem-per-cpu`"),
        (SLURM, "mpi: pmi", "Did you mean `pmi"),
        (SLURM, "mpi: true, launch: plain", "Keep one of the two"),
        ("kind: pbs, ssh: local", "mpi: pmix", "no flavour of MPI called `pmix`"),
        (f"{SLURM}, poll_interval: 10s", "gpus: 1", "poll_interval"),
    ],
)
def test_what_a_site_cannot_do_is_refused(one_job, cluster, keys, said):
    assert [(each.severity, said in str(each)) for each in one_job(keys, cluster).findings] == [("error", True)]


def test_a_state_of_slurm_25():
    assert [entry.state for entry in Slurm().read_live("7|EXPEDITING|None|")] == ["queued"]


def test_under_pbs_the_home_is_the_login_nodes(tmp_path):
    script = own_part("job: schedulers/pbs") + 'gpuyard_nodes=1; gpuyard_identify_run; echo "$HOME"'
    homes = [bash(script, PBS_JOBID="1.a", HOME="/node", PBS_O_HOME=home).stdout for home in (str(tmp_path), "/absent")]
    assert homes == [f"{tmp_path}\n", "/node\n"]


@pytest.mark.parametrize(
    ("known", "expected"), [("index .Labels", (0, "0,1\n")), ("{{.Label ", (0, "0,1\n")), ("neither", (125, ""))]
)
def test_labels_are_listed_by_podman_4_and_6_and_a_failure_is_never_an_empty_list(known, expected):
    done = bash(f"""podman() {{ [[ $* == *'{known}'* ]] && echo 0,1 || return 125; }}\n{Podman.list_held_gpus}""")
    assert (done.returncode, done.stdout) == expected


def test_a_cdi_specification_that_podman_cannot_read():
    new, old = "cdiVersion: 0.7.0\nkind: a", '{"cdiVersion": "0.5.0"}'
    assert [cdi.too_new(*each) for each in ((new, (4, 9)), (new, (5, 1)), (old, (4, 3)), ("", (4, 3)))] == [
        "0.7",
        None,
        None,
        None,
    ]


def test_pulumi_is_given_the_organisation(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").write_text("name: p\n")
    (tmp_path / "Pulumi.dev.yaml").write_text("")
    monkeypatch.setenv("PULUMI_STACK", "lab/p/dev")
    files = [Project.around(tmp_path).stack(name) for name in (None, "dev", "other/dev")]
    assert [(file.name, file.name_for_pulumi) for file in files] == [
        ("dev", "lab/p/dev"),
        ("dev", "lab/p/dev"),
        ("dev", "other/dev"),
    ]


@pytest.mark.parametrize(("interval", "most"), [(60, 60), (600, 6)])
def test_in_an_hour_ten_followers_ask_the_scheduler_once_in_each_interval(tmp_path, monkeypatch, interval, most):
    now, asked = [1000.0], []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(following, "time", SimpleNamespace(time=lambda: now[0]))
    runs = [Run("j", str(n), "running", scheduler_ids=(str(n),)) for n in range(10)]
    cluster = SimpleNamespace(
        queue=SimpleNamespace(transport=SimpleNamespace(address="a"), folder="/f"),
        notes_of=lambda run: Notes(run.id, {"started": (1000, ["gn1"])}),
        find=lambda keys, only: asked.append(now[0]) or [runs[int(only)]],
        live=[QueueEntry(run.id, "running") for run in runs],
        outage=None,
    )
    followers = [following.Follower(cluster, interval) for _ in runs]
    while now[0] < 4660:
        now[0] += 5
        assert all(follower.refreshed(run, {}).is_live for follower, run in zip(followers, runs, strict=True))
    later = [time for time in asked if time > 1080]
    assert most // 2 <= len(later) <= most
    assert min(b - a for a, b in zip(later, later[1:], strict=False)) >= interval  # noqa: RUF007
