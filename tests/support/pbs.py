"""The PBS replay of tests/pbs, on the lab's cluster."""

import base64
import hashlib
import io
import os
import secrets
import tarfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from tests.support.lab import REPOSITORY, run, ssh

SOURCE = REPOSITORY / "tests" / "pbs"
# /opt/pbs is a link to it on every host of the cluster.
_INSTALLED = "/work/alice/.pbs"
_ALONE = f"mkdir -p {_INSTALLED}/spool; cd {_INSTALLED}; exec 9>lock; flock 9"


@cache
def start():
    """Installs it if it has changed, and starts each node's listener if that is not running. Both end with the lab."""
    files = sorted(path for path in SOURCE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    version = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path in files:
            archive.add(path, path.relative_to(SOURCE))
    unpack = f"echo {base64.b64encode(packed.getvalue()).decode()} | base64 -d | tar -xz && echo {version} >version"
    # The jobs in the spool ended with the lab that they ran in, and so did this mark.
    forget = "[ -e /var/spool/pbs/started ] || { rm -f spool/*; touch /var/spool/pbs/started; }"
    ssh(f"{_ALONE}\n{forget}\ngrep -qsx {version} version || {{ {unpack}; }}")
    for node in ("gn1", "gn2"):
        listen = f"socat UNIX-LISTEN:spool/{node}.sock,fork,backlog=64 EXEC:/opt/pbs/bin/pbs_mom,nofork"
        ssh(
            f"{_ALONE}\n[ -S spool/{node}.sock ] || setsid -f {listen} </dev/null >>spool/{node}.log 2>&1 9>&-\n"
            f"timeout 20 sh -c 'until [ -S spool/{node}.sock ]; do sleep 0.1; done'",
            host=node,
        )


def cluster_keys(folder):
    """MetaCentrum's profile, without what the lab lacks."""
    start()
    lab = {"ssh": "gpuyard-lab", "kerberos": False, "automount": [], "modules": ["singularity"]}
    return {"site": "metacentrum", **lab, "dir": folder}


@pytest.fixture
def pbs(folder):
    return cluster_keys(folder)


@contextmanager
def fault(project, name):
    """To this project alone the server is `server-down` or `history-off`: it logs in with a key that says so."""
    key = project.folder.parent / f"pbs-{secrets.token_hex(4)}"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", key.name, "-f", key)
    forced = f'command="export PBS_REPLAY_FAULT={name}; eval \\"$SSH_ORIGINAL_COMMAND\\""'
    line = f"{forced} {key.with_suffix('.pub').read_text().strip()}"
    ssh(f"{_ALONE}\nmkdir -p -m 700 ~/.ssh; echo '{line}' >>~/.ssh/authorized_keys")
    usual = os.environ["GPUYARD_SSH_CONFIG"]
    lines = [line for line in Path(usual).read_text().splitlines() if "IdentityFile" not in line]
    key.with_suffix(".config").write_text("\n".join([f'IdentityFile "{key}"', *lines, ""]))
    project.env["GPUYARD_SSH_CONFIG"] = str(key.with_suffix(".config"))
    try:
        yield
    finally:
        project.env["GPUYARD_SSH_CONFIG"] = usual
        ssh(f"{_ALONE}\nsed -i /{key.name}/d ~/.ssh/authorized_keys")
