"""The transports against the lab's sshd."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socket import create_connection

import pytest

from gpuyard.findings import GpuyardError
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.tunnel import tunnel
from tests.support.lab import SIF, eventually, run, ssh
from tests.support.logins import own_login
from tests.support.relay import Relay, ssh_config


@pytest.fixture
def relay():
    made = Relay()
    yield made
    made.close()


@pytest.fixture(autouse=True)
def _own_masters(monkeypatch):
    """Each test logs in afresh, and leaves no master behind."""
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("HOME", home)
        yield
        for socket in Path(home).glob(".ssh/gpuyard-*"):
            run("ssh", "-F", "none", "-S", socket, "-O", "exit", "master", check=False)


@pytest.fixture(params=["fabric", "openssh"])
def way(request):
    return request.param


@pytest.fixture
def relayed(relay, tmp_path, monkeypatch, way):
    def transport(jump=None, **settings):
        with monkeypatch.context() as patch:
            patch.setenv("GPUYARD_SSH_CONFIG", lab_config)
            config = ssh_config(tmp_path, relay.port, **settings)
        monkeypatch.setenv("GPUYARD_SSH_CONFIG", config)
        return connect(Host("relayed", jump, way))

    lab_config = os.environ["GPUYARD_SSH_CONFIG"]
    return transport


@pytest.mark.parametrize(
    ("address", "host"), [("gpuyard-lab", "login"), ("alice@127.0.0.1:2223", "node1"), ("gn2", "gn2")]
)
def test_aliases_addresses_and_proxy_commands(address, host, way):
    assert connect(Host(address, transport=way)).run("hostname").text == f"{host}\n"


@pytest.mark.parametrize("through", [{"ProxyJump": "login"}, {"jump": "gpuyard-lab"}], ids=str)
def test_a_jump_host(relayed, through):
    assert relayed(HostName="gn1", Port=22, HostKeyAlias="gn1", **through).run("hostname").text == "gn1\n"


def test_a_tunnel_reaches_a_port_that_only_the_far_side_can(relayed):
    with tunnel(relayed(), "gn2", 22) as port, create_connection(("127.0.0.1", port)) as near:
        assert near.recv(7) == b"SSH-2.0"


@pytest.mark.parametrize("shell", ["bash", "tcsh"])
def test_noise_and_the_login_shell_change_nothing(tmp_path, monkeypatch, way, shell):
    with own_login(tmp_path, "echo Welcome; printf 'Quota: 98%%' >&2", shell) as config, monkeypatch.context() as patch:
        patch.setenv("GPUYARD_SSH_CONFIG", config)
        result = connect(Host("relayed", transport=way)).run("echo 'a!b'; type -t module; exit 3", login=True)
    assert (result.status, result.text, result.errors) == (3, "a!b\nfunction\n", "")


ATTACHED = """import sys
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
connect(Host("gpuyard-lab", transport=sys.argv[1])).run_attached(sys.argv[2])"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_an_attached_command_has_its_bytes_unchanged_and_ends_with_its_client(way, how, unique):
    script = f"printf 'a\\0\\036'; sleep 1.2; echo b; exec -a {unique} sleep 300"
    command = ["env", "--default-signal=INT", sys.executable, "-c", ATTACHED, way, script]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"a\0\x1eb\n"
        eventually(lambda: ssh(f"pgrep -f ^{unique} || true"))
        client.send_signal(how)
    eventually(lambda: not ssh(f"pgrep -f ^{unique} || true"))


def test_one_typed_login_serves_pulumi_and_every_command(project, hpc, relay, tmp_path):
    """A key's passphrase stands for a one-time password: only someone at a terminal can give it."""
    job = {"image": SIF, "gpus": 1, "time": "5m", "run": "true"}
    project.declare(clusters={"hpc": hpc | {"ssh": "relayed"}}, jobs={"train": job})
    with own_login(tmp_path, passphrase="123456", port=relay.port) as config:
        project.env["GPUYARD_SSH_CONFIG"] = config
        said = project.up(fails=True).said
        assert ("refused the login of alice" in said, "run `gpuyard login`" in said, relay.connections) == (
            True,
            True,
            1,
        )
        with project.on_a_terminal("login") as screen:
            screen.expect("passphrase.*: ")
            screen.type("123456")
            screen.expect("hpc: logged in")
        project.up()
        project.gpuyard("submit", "--wait", "train")
        assert relay.connections == 2
        assert "logged out" in project.gpuyard("login", "--close").stdout
        assert "refused the login" in project.gpuyard("status", check=False).said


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
