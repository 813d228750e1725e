"""Whatever is large goes on after a cut, and a refresh asks a Podman host no more when there is more on it."""

import hashlib
import random

import pytest

from tests.support.hosts import able_to_run_post
from tests.support.lab import SIF, ssh
from tests.support.logins import own_login
from tests.support.podman_hosts import IMAGE, own_corner
from tests.support.relay import Relay, ssh_config

SIZE = 12 << 20
JOB = {"gpus": 1, "time": "5m", "run": "true"}


def write_weights(project, folder):
    """New bytes at each run, so that no store has them. Returns their checksum."""
    project.write(f"{folder}/Containerfile", "FROM scratch\nCOPY weights /weights\n")
    (project.folder / folder / "weights").write_bytes(data := random.Random(str(project.folder)).randbytes(SIZE))
    return hashlib.sha256(data).hexdigest()


def cut_and_go_on(project, relay):
    relay.cut_at = relay.sent + SIZE * 3 // 4
    assert "The connection to relayed ended in the middle" in project.up(fails=True).said
    before = relay.sent
    project.up()
    assert relay.sent - before < SIZE / 2


@pytest.mark.parametrize("what", ["code", "the files of a definition", "an image to convert"])
def test_to_a_login_node(project, hpc, tmp_path, what):
    relay, checksum = Relay(), write_weights(project, "big")
    project.env |= {"GPUYARD_SSH_CONFIG": ssh_config(tmp_path, relay.port), "TMPDIR": str(tmp_path)}
    project.write("own.def", "Bootstrap: scratch\n%files\n    big/weights /weights\n")
    keys, images = {
        "code": ({"image": SIF, "code": "big"}, {}),
        "the files of a definition": ({"image": "own"}, {"own": {"definition": "own.def"}}),
        "an image to convert": ({"image": "own"}, {"own": {"context": "big"}}),
    }[what]
    cluster = hpc | {"ssh": "relayed", "sif": {"build": "login"}}
    project.declare(clusters={"hpc": cluster}, images=images, jobs={"train": JOB | keys})
    with able_to_run_post("login"):
        cut_and_go_on(project, relay)
    relay.close()
    in_the_sif = "sif=$(echo images/*); unsquashfs -o $(grep -abom1 hsqs $sif | cut -d: -f1) -cat $sif weights"
    read = "cat code/*/weights" if what == "code" else in_the_sif
    assert ssh(f"cd {hpc['dir']}; ({read}) | sha256sum | cut -c 1-64; find . -name '*.part'") == f"{checksum}\n"
    assert not list(tmp_path.glob("gpuyard-outbox-*/*"))


@pytest.fixture
def office(project, tmp_path):
    """One host behind a relay. It notes each command that it is given in `commands`."""
    relay = Relay(2224)
    with own_corner() as (owner, folder):
        first = f"mkdir -p {folder}/tmp; export TMPDIR={folder}/tmp; echo >>{folder}/commands"
        with own_login(tmp_path, first, port=relay.port, host="node2") as config:
            project.env |= {"GPUYARD_SSH_CONFIG": config, "TMPDIR": str(tmp_path)}
            project.relay, project.dir = relay, folder
            project.declare(owner=owner, clusters={"office": {"kind": "podman", "hosts": "relayed", "dir": folder}})
            yield project
    relay.close()


@pytest.mark.parametrize("keys", [{}, {"build_on": "local"}], ids=["a build context", "an image"])
def test_to_a_podman_host(office, tmp_path, keys):
    checksum = write_weights(office, "big")
    office.declare(images={"own": {"context": "big"} | keys}, jobs={"train": {"image": "own", "run": "true"}})
    cut_and_go_on(office, office.relay)
    script = f"""cd {office.dir}; image=localhost/gpuyard/$(tail -qn1 .gpuyard/made/* | cut -d/ -f2)
        podman unshare sh -c 'sha256sum <$(podman image mount $0)/weights; podman image unmount $0 >&2' $image
        find tmp .gpuyard/builds -type f 2>/dev/null || true"""
    assert ssh(script, "node2") == f"{checksum}  -\n"
    assert not list(tmp_path.glob("gpuyard-outbox-*/*"))


@pytest.mark.slow
def test_a_refresh_of_three_services_takes_the_commands_of_one_and_finds_their_drift(office):
    def commands_with(count):
        names = [f"web{number}" for number in range(count)]
        for name in names:
            office.write(f"{name}/main.py", name)
        office.declare(
            images={name: {"from": IMAGE, "commands": [f"echo {office.dir} {name} >/made"]} for name in names},
            services={name: {"image": name, "code": name, "run": "exec sleep 500"} for name in names},
        )
        office.up()
        ssh(f"rm {office.dir}/commands", "node2")
        assert office.preview().steps == []
        return int(ssh(f"wc -l <{office.dir}/commands", "node2"))

    assert commands_with(1) == commands_with(3)
    ssh(f"rm {office.dir}/code/web0.*/main.py; podman rmi -f $(podman images -q localhost/gpuyard/web1)", "node2")
    assert {(kind, name.partition("@")[0]) for _, kind, name in office.preview().steps} == {
        ("LiveCode", "web0"),
        ("Image", "web1"),
        ("Container", "web1"),
    }
