"""If `ssh host` works, gpuyard works. The tests of this file share one log and one counter of codes."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuyard.findings import GpuyardError
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from tests.support import guarded
from tests.support.guarded import BY_TICKET, WITH_A_CODE, attempts, client_file
from tests.support.lab import SIF, run

PLAIN_KEYS = "plain"


@pytest.fixture
def log_in(tmp_path, monkeypatch):
    def configure(port, known_hosts=None, **settings):
        known_hosts = client_file("known_hosts").read_text() if known_hosts == PLAIN_KEYS else known_hosts
        monkeypatch.setenv("GPUYARD_SSH_CONFIG", guarded.config(tmp_path, port, known_hosts, **settings))

    with guarded.own_home() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield configure


def test_one_code_on_a_terminal_serves_pulumi_and_every_command_over_a_single_session(log_in, project, hpc):
    log_in(WITH_A_CODE, PLAIN_KEYS, RemoteCommand="tmux attach", RequestTTY="force")
    project.env |= {name: os.environ[name] for name in ("HOME", "XDG_CACHE_HOME", "PULUMI_HOME", "GPUYARD_SSH_CONFIG")}
    project.write("src/train.py", "print('trained')")
    job = {"image": SIF, "gpus": 1, "time": "5m", "code": "src", "run": "python3 train.py"}
    project.declare(clusters={"hpc": hpc | {"ssh": "guarded"}}, jobs={"train": job})
    with attempts() as seen:
        for command in ("status", "login"):
            assert "gpuyard login" in project.gpuyard(command, input=f"{guarded.next_code()}\n", check=False).said
    assert seen == ["Partial publickey"] * 2
    with attempts() as seen, project.on_a_terminal("run", "train", "--yes") as screen:
        screen.expect("in your authenticator(?s:.*)One-time password.*: ")
        screen.type(guarded.next_code())
        screen.expect("trained")
        screen.expect("succeeded")
        with ThreadPoolExecutor() as pool:
            assert all("succeeded" in said for said in pool.map(lambda _: project.gpuyard("status").stdout, range(3)))
        assert "Fetched" in project.gpuyard("fetch", "train").stdout
        with project.on_a_terminal("exec", "train", "--", "echo", "inside") as other:
            other.expect("inside")
    assert seen == ["Partial publickey", "Accepted keyboard-interactive/pam"]


@pytest.mark.parametrize("way", ["auto", "openssh"])
def test_a_jump_host_that_wants_a_code_is_sent_none(log_in, way):
    log_in(WITH_A_CODE, PLAIN_KEYS)
    with attempts() as seen, pytest.raises(GpuyardError, match="gpuyard login"):
        connect(Host("gn1", "guarded", way)).run("true")
    assert seen == ["Partial publickey"]


def test_certificates_of_host_and_user_and_a_key_in_another_agent(log_in, tmp_path):
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key := tmp_path / "today")
    run("ssh-keygen", "-s", client_file("authority"), "-I", "alice", "-n", "alice", "-V", "-5m:+1h", key)
    (certificate := tmp_path / "signed").write_text((tmp_path / "today-cert.pub").read_text())
    (tmp_path / "today-cert.pub").unlink()
    started = run("ssh-agent", "-a", agent := tmp_path / "agent").stdout
    try:
        run("ssh-add", key, env=os.environ | {"SSH_AUTH_SOCK": str(agent)})
        key.unlink()
        log_in(BY_TICKET, IdentityFile=f"{key}.pub", CertificateFile=certificate, IdentityAgent=agent)
        with attempts() as seen:
            assert connect(Host("guarded")).run("hostname").text == "login\n"
    finally:
        run("kill", re.search(r"PID=(\d+)", started)[1])
    assert seen == ["Accepted publickey"]


def test_login_nodes_that_take_turns_have_several_keys_of_one_type(log_in):
    rows = client_file("known_hosts").read_text().splitlines()
    log_in(BY_TICKET, "".join(f"login {row.partition(' ')[2]}\n" for row in rows))
    assert connect(Host("guarded")).run("hostname").text == "login\n"


@pytest.mark.parametrize("way", ["fabric", "openssh"])
def test_commands_take_turns_for_the_one_session(log_in, way):
    log_in(BY_TICKET, PLAIN_KEYS)
    transport = connect(Host("guarded", transport=way))

    def ask(n):
        return (
            transport.run_short(f"echo {n}") if n % 2 else transport.run("cat", login=True, feed=[b"%d\n" % n])
        ).text

    with attempts() as seen, ThreadPoolExecutor(8) as pool:
        assert [ask(1), *pool.map(ask, range(8))] == [f"{n}\n" for n in (1, *range(8))]
    assert seen == ["Accepted publickey"]


def test_a_kerberos_ticket_logs_in_is_passed_on_and_is_renewed(log_in, tmp_path, monkeypatch):
    settings = "default_realm = LAB\nrdns = false\ndns_canonicalize_hostname = false\nudp_preference_limit = 1"
    (tmp_path / "krb5.conf").write_text(
        f"[libdefaults]\n{settings}\n[realms]\nLAB = {{\nkdc = 127.0.0.1:{guarded.KDC}\n}}\n"
    )
    monkeypatch.setenv("KRB5_CONFIG", str(tmp_path / "krb5.conf"))
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/tickets")
    log_in(BY_TICKET, PubkeyAuthentication="no", GSSAPIServerIdentity="login")
    with pytest.raises(GpuyardError, match="Run `kinit`"):
        connect(Host("guarded", kerberos=True)).run("true")
    with attempts() as seen:
        for life, pause in (("4s", 5), ("1h", 0), ("1h", 0)):
            run("kinit", "-f", "-l", life, "-kt", client_file("alice.keytab"), "alice")
            assert connect(Host("guarded", kerberos=True)).run("klist -s && klist").text.count("alice@LAB") == 1
            time.sleep(pause)
    assert seen == ["Accepted gssapi-with-mic"] * 2


def test_a_shell_that_was_started_ahead_gives_the_one_session_up(log_in):
    log_in(BY_TICKET, PLAIN_KEYS)
    first, second = (connect(Host("guarded", transport="openssh")) for _ in range(2))
    first.start_a_login_shell()
    first._early[0].result()
    assert second.run("echo in").text == "in\n"
