"""Cut connections, full disks and dead hosts, for a user whose login shell is tcsh and whose login files talk."""

import os
import random
import socket
from pathlib import Path

import pytest

from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import UnreachableError
from tests.support.hosts import own_folder, small_disk
from tests.support.lab import SIF, run, ssh
from tests.support.logins import own_login
from tests.support.project import Project
from tests.support.relay import Relay, ssh_config

JOB = {"cluster": "hpc", "image": SIF, "gpus": 1, "time": "5m", "run": "true"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    relay, folder = Relay(), tmp_path_factory.mktemp("outages")
    noise = "echo Welcome; printf 'Quota: 98%%' >&2"
    with own_folder() as top, own_login(folder, noise, "tcsh", port=relay.port) as config:
        project = Project(folder / "project", older_cli=True)
        project.env |= {
            "GPUYARD_SSH_CONFIG": config,
            "TMPDIR": str(folder),
            "APPTAINER_CACHEDIR": str(folder / "cache"),
        }
        project.top, project.relay = top, relay
        cluster = {"site": "twcc", "ssh": "relayed", "account": "lab", "dir": f"{top}/hpc"}
        project.declare(clusters={"hpc": cluster}, jobs={"train": JOB})
        with small_disk(f"{top}/hpc/jobs", "64k"):
            yield project
    relay.close()


def test_an_upload_that_is_cut_goes_on_and_is_not_built_again(stack):
    size = 12 << 20
    (stack.folder / "weights").write_bytes(random.Random(0).randbytes(size))
    stack.write("own.def", "Bootstrap: scratch\n%files\n    weights /weights\n")
    stack.declare(images={"own": {"definition": "own.def"}}, jobs={"train": JOB | {"image": "own"}})
    stack.relay.cut_at = 9 << 20
    assert "The connection to relayed ended in the middle" in stack.up(fails=True).said
    (built,) = stack.folder.parent.glob("gpuyard-outbox-*/*")
    checksum = run("sha256sum", built).stdout[:64]
    assert ssh(f"ls {stack.top}/hpc/images").endswith(".part\n")
    before = stack.relay.sent
    stack.up()
    assert stack.relay.sent - before < size / 2
    assert ssh(f"sha256sum {stack.top}/hpc/images/* | cut -c 1-64") == f"{checksum}\n"
    assert not built.exists()


def test_a_full_disk_and_a_folder_that_is_closed_change_nothing(stack):
    jobs = f"{stack.top}/hpc/jobs"
    before = ssh(f"cat /dev/zero >{jobs}/filler 2>/dev/null || true; cat {jobs}/train.sh")
    stack.declare(jobs={"train": JOB | {"image": "own", "run": "echo changed"}})
    assert "No space left on device" in stack.up(fails=True).said
    ssh(f"rm {jobs}/filler; chmod 500 {stack.top}/hpc/.gpuyard/owners/jobs")
    assert "Permission denied" in stack.up(fails=True).said
    assert (
        ssh(f"chmod 700 {stack.top}/hpc/.gpuyard/owners/jobs; ls -A {jobs}; cat {jobs}/train.sh")
        == f"train.sh\n{before}"
    )
    assert stack.up().steps == [("update", "File", "jobs/train.sh@hpc")]


def test_one_command_converges_the_clusters_that_are_not_down(stack, monkeypatch):
    def script(cluster):
        return ssh(f"cat {stack.top}/{cluster}/jobs/train.sh")

    clusters, stack.config["images"] = stack.config["clusters"], {}
    clusters["other"] = clusters["hpc"] | {"ssh": "local", "dir": str(stack.folder.parent / "other")}
    clusters["kube"] = {"kind": "kubernetes", "namespace": "absent"}
    jobs = {"train": JOB | {"cluster": ["hpc", "other"], "run": "echo later"}}
    stack.declare(jobs=jobs | {"pod": {"cluster": "kube", "image": "localhost:5000/lab/base:1", "run": "true"}})
    dead = Path(os.environ["KUBECONFIG"]).read_text().replace(":6443", ":1")
    monkeypatch.setitem(stack.env, "KUBECONFIG", str(stack.write("kubeconfig", dead)))
    stack.relay.cut_at = 0
    said = stack.up(fails=True).said
    assert ("relayed does not answer" in said, said.count("`gpuyard up --without CLUSTER`")) == (True, 1), said

    before = stack.relay.connections, script("hpc")
    stack.gpuyard("up", "--without", "hpc", "--without", "kube", "--yes", "--skip-preview")
    assert "echo later" in (stack.folder.parent / "other/jobs/train.sh").read_text()
    assert (stack.relay.connections, script("hpc")) == before

    del clusters["kube"]
    stack.declare(jobs=jobs)
    assert ("update", "File", "jobs/train.sh@hpc") in stack.up().steps
    assert "echo later" in script("hpc")


@pytest.mark.parametrize("way", ["fabric", "openssh"])
def test_a_host_that_goes_silent_or_never_speaks_is_given_up(way, tmp_path, monkeypatch):
    relay, patience = Relay(), {"ServerAliveInterval": 1, "ServerAliveCountMax": 2, "ControlPath": tmp_path / "m"}
    with socket.create_server(("127.0.0.1", 0)) as mute:
        (tmp_path / "mute").mkdir()
        never = ssh_config(tmp_path / "mute", mute.getsockname()[1], ConnectTimeout=1)
        monkeypatch.setenv("GPUYARD_SSH_CONFIG", ssh_config(tmp_path, relay.port, **patience))
        host = connect(Host("relayed", transport=way))
        assert host.run_short("sleep 4; echo slow is not silent").text == "slow is not silent\n"
        relay.silent = True
        with pytest.raises(UnreachableError, match="ended in the middle"):
            host.run_short("true")
        relay.close()
        monkeypatch.setenv("GPUYARD_SSH_CONFIG", never)
        with pytest.raises(UnreachableError, match="relayed does not answer"):
            connect(Host("relayed", transport=way)).run("true")
