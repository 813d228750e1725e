"""What a test sets up on the lab's SSH hosts, and takes away again."""

import os
import secrets
import shlex
import shutil
import subprocess
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tests.support.lab import REPOSITORY, eventually, run, ssh


@contextmanager
def own_folder():
    ssh(f"mkdir {(path := f'/work/alice/t{secrets.token_hex(4)}')}")
    try:
        yield path
    finally:
        ssh(f"chmod -R u+rwx {path}; rm -rf {path}", check=False)


def copy_to(local, folder):
    """The contents of a folder of this machine."""
    with subprocess.Popen(["tar", "-cf", "-", "-C", local, "."], stdout=subprocess.PIPE) as tar:
        run("ssh", "-F", os.environ["GPUYARD_SSH_CONFIG"], "gpuyard-lab", f"tar -xf - -C {folder}", stdin=tar.stdout)


@contextmanager
def _mounted(host, path, *source):
    as_root = (REPOSITORY / "tests/lab/lab", "enter", host)
    ssh(f"mkdir -p {path}", host=host)
    run(*as_root, "mount", *source, path)
    try:
        yield
    finally:
        run(*as_root, "umount", "--lazy", path)


def small_disk(path, size):
    """Only the login node sees it."""
    return _mounted("login", path, "-t", "tmpfs", "-o", f"size={size},mode=1777", "small")


def able_to_run_post(host):
    """For %post, Apptainer mounts the user's home on /root. That hides its own files if root installed the lab."""
    prefix = Path(shutil.which("apptainer")).resolve().parents[1]
    if not prefix.is_relative_to("/root"):
        return nullcontext()
    return _mounted(host, Path("/home/alice", prefix.relative_to("/root")), "--bind", prefix)


@contextmanager
def private_registry(folder, username, password):
    """Yields its host and port, which the lab's hosts reach over plain HTTP. The password is in no argument list."""
    port = ssh("""python3 -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])'""").strip()
    config = f"""version: 0.1
storage: {{filesystem: {{rootdirectory: {folder}/data}}}}
http: {{addr: ":{port}"}}
auth: {{htpasswd: {{realm: lab, path: {folder}/htpasswd}}}}"""
    pid = ssh(f"""mkdir {folder} && cd {folder}
echo {shlex.quote(config)} >config.yaml
echo {shlex.quote(password)} | htpasswd -Bin {shlex.quote(username)} >htpasswd
docker-registry serve config.yaml </dev/null &>log &
echo $!""").strip()
    try:
        eventually(lambda: "listening on" in ssh(f"cat {folder}/log"))
        yield f"login:{port}"
    finally:
        ssh(f"kill {pid}")
