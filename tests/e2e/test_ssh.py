"""The transports against the lab's sshd."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpuyard.findings import GpuyardError
from gpuyard.remote.connect import connect
from tests.support.lab import run
from tests.support.relay import Relay, ssh_config


@pytest.fixture
def relay():
    made = Relay()
    yield made
    made.close()


@pytest.fixture
def relayed(relay, tmp_path, monkeypatch):
    def transport(**settings):
        with monkeypatch.context() as patch:
            patch.setenv("GPUYARD_SSH_CONFIG", lab_config)
            config = ssh_config(tmp_path, relay.port, **settings)
        monkeypatch.setenv("GPUYARD_SSH_CONFIG", config)
        return connect("relayed")

    lab_config = os.environ["GPUYARD_SSH_CONFIG"]
    return transport


@pytest.mark.parametrize(
    ("address", "host"), [("gpuyard-lab", "login"), ("alice@127.0.0.1:2223", "node1"), ("gn2", "gn2")]
)
def test_aliases_addresses_and_proxy_commands(address, host):
    assert connect(address).run("hostname").text == f"{host}\n"


def test_a_jump_host(relayed):
    assert relayed(HostName="gn1", Port=22, HostKeyAlias="gn1", ProxyJump="login").run("hostname").text == "gn1\n"


def test_more_commands_at_once_than_sshd_has_channels_share_one_login(relayed, relay):
    transport = relayed()
    with ThreadPoolExecutor(30) as pool:
        answers = list(pool.map(lambda n: transport.run(f"sleep 0.2; echo {n}").text, range(30)))
    assert (answers, relay.connections) == ([f"{n}\n" for n in range(30)], 1)


def test_unknown_and_changed_host_keys_are_refused_and_hashed_ones_are_found(relayed, tmp_path):
    with pytest.raises(GpuyardError, match="is not in your known_hosts"):
        relayed(HostKeyAlias="stranger", StrictHostKeyChecking="no").run("true")
    with pytest.raises(GpuyardError, match="is not the one in your known_hosts"):
        relayed(HostKeyAlias="node1").run("true")
    hashed = tmp_path / "known hosts"
    hashed.write_text((Path(os.environ["KUBECONFIG"]).parent / "known_hosts").read_text())
    run("ssh-keygen", "-H", "-f", hashed)
    assert relayed(UserKnownHostsFile=f'"{hashed}"').run("true").status == 0


def test_a_refused_login_is_never_tried_again(relayed, relay, tmp_path):
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", tmp_path / "stranger")
    transport = relayed(IdentityFile=tmp_path / "stranger")
    for _ in range(3):
        with pytest.raises(GpuyardError, match="refused the login of alice"):
            transport.run("true")
    assert relay.connections == 1
