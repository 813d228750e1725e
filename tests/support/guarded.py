"""The login node's strict sshd: a key plus a one-time code, certificates, Kerberos, and one session at a time."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.lab import REPOSITORY, run

WITH_A_CODE, BY_TICKET, KDC = 2225, 2226, 2288


def client_file(name):
    return Path(os.environ["KUBECONFIG"]).with_name(name)


def config(folder, port, known_hosts=None, **settings):
    """An ssh_config whose host `guarded` is that sshd. By default it knows the host by its authority alone."""
    (known := folder / "known_hosts").write_text(
        known_hosts or f"@cert-authority login {client_file('authority.pub').read_text()}"
    )
    own = {"HostName": "127.0.0.1", "Port": port, "User": "alice", "HostKeyAlias": "login", "UserKnownHostsFile": known}
    own |= {"IdentityFile": client_file("alice"), "IdentitiesOnly": "yes"} | settings
    (path := folder / "ssh_config").write_text(
        "Host guarded\n" + "".join(f"  {name} {value}\n" for name, value in own.items())
    )
    return str(path)


def next_code():
    stored = run(REPOSITORY / "tests/lab/lab", "enter", "login", "cat", "/run/oath").stdout.split()
    return run("oathtool", f"--counter={int(stored[4]) + 1 if stored[4:] else 0}", "00").stdout.strip()


@contextmanager
def attempts():
    """Once it is left, the list has what sshd logged of each attempt meanwhile, such as `Accepted publickey`."""
    log, found = Path(os.environ["LAB_HPC_DIR"], "log/login-guarded.log"), []
    before = log.stat().st_size
    yield found
    found += re.findall(
        r"(?m)^(?:error: )?((?:Accepted|Failed|Partial) \S+(?= for)|PAM: Auth\S+ failure)",
        log.read_bytes()[before:].decode(),
    )


@contextmanager
def own_home():
    """The masters and the memory of logins are this home's, and end with it."""
    with tempfile.TemporaryDirectory() as home:
        try:
            yield {
                "HOME": home,
                "XDG_CACHE_HOME": f"{home}/cache",
                "PULUMI_HOME": os.environ.get("PULUMI_HOME", str(Path.home() / ".pulumi")),
            }
        finally:
            for socket in filter(Path.is_socket, Path(home).glob(".ssh/gpuyard-*")):
                run("ssh", "-F", "none", "-S", socket, "-O", "exit", "master", check=False)
