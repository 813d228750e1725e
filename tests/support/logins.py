"""Another key of alice's, under which the login node behaves differently for one test alone."""

import secrets
import shlex
from contextlib import contextmanager

from tests.support.lab import run, ssh
from tests.support.relay import ssh_config

_PORTS = {"login": 2222, "node1": 2223, "node2": 2224}
_KEYS = "~/.ssh/authorized_keys"


@contextmanager
def own_login(folder, first="", shell="bash", passphrase="", port=None, host="login"):
    """An ssh_config whose host `relayed` runs the bash in `first`, and hands each command to `shell`."""
    name = f"login-{secrets.token_hex(4)}"
    key = folder / name
    run("ssh-keygen", "-t", "ed25519", "-N", passphrase, "-f", key)
    script = shlex.quote(f'{first}\nexec {shell} -c "$SSH_ORIGINAL_COMMAND"\n')
    line = shlex.quote(f'command="exec bash .ssh/{name}" {key.with_suffix(".pub").read_text().strip()}')
    ssh(f"mkdir -p ~/.ssh; printf %s {script} >~/.ssh/{name}; exec 9<~/.ssh; flock 9; echo {line} >>{_KEYS}", host)
    try:
        yield ssh_config(folder, port or _PORTS[host], IdentityFile=key, HostKeyAlias=host)
    finally:
        ssh(f"exec 9<~/.ssh; flock 9; sed -i /{name}/d {_KEYS}; rm ~/.ssh/{name}*", host)


def slurm_conf(edit):
    """Bash that gives Slurm's commands a slurm.conf which sed has changed."""
    return f'export SLURM_CONF="$PWD/$0.conf"; sed {shlex.quote(edit)} /etc/slurm/slurm.conf >"$SLURM_CONF.$$"; mv "$SLURM_CONF.$$" "$SLURM_CONF"'
