"""Debian's Docker engine, within the namespaces of the lab's Kubernetes node, where it reaches the lab's registry."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.lab import REPOSITORY, eventually, run

_ON_THE_NODE = (REPOSITORY / "tests/lab/lab", "enter", "lab-node")


@contextmanager
def engine():
    """Yields its DOCKER_HOST. Its folder has a short path, as its sockets need."""
    folder = Path(tempfile.mkdtemp(prefix="docker-", dir="/tmp"))
    (folder / "settings.json").write_text("{}")
    address, group = f"unix://{folder}/socket", folder.group()
    files = {"config-file": "settings.json", "data-root": "data", "exec-root": "run", "pidfile": "pid"}
    options = [f"--{option}={folder / name}" for option, name in files.items()]
    options += [f"--host={address}", f"--group={group}", "--storage-driver=vfs", "--bridge=none", "--iptables=false"]
    with (folder / "log").open("w") as log:
        daemon = subprocess.Popen([*_ON_THE_NODE, "unshare", "--mount", "dockerd", *options], stdout=log, stderr=log)
    try:
        eventually(lambda: run("docker", "--host", address, "version", check=False).returncode == 0)
        yield address
    finally:
        run(*_ON_THE_NODE, "sh", "-c", f"kill $(cat {folder}/pid)", check=False)
        daemon.wait(60)
        run(*_ON_THE_NODE, "rm", "-rf", folder)
