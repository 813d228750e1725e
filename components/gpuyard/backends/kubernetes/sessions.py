"""Going into pods that run: a command in one or in several, and a forwarded port."""

import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from gpuyard import shell
from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import Visit


def exec_command(kubectl: Kubectl, pod: str, script: str, *options: str) -> list[str]:
    return kubectl.command("exec", *options, f"--container={names.CONTAINER}", pod, "--", *shell.RUN_SCRIPT, script)


def enter(kubectl: Kubectl, pods: Mapping[int, str], visit: Visit, script: str) -> int:
    """`pods` are those that run, by rank. Gives the first status that is not 0."""
    if not pods or (visit.node is not None and visit.node not in pods):
        raise GpuyardError(f"Node {visit.node or 0} is not running.", "See `gpuyard status`.")
    if visit.node is not None:
        return subprocess.call(exec_command(kubectl, pods[visit.node], script, "--stdin", *["--tty"] * visit.terminal))
    printing = threading.Lock()

    def show(rank: int) -> int:
        prefix, command = f"[node {rank}] ".encode() * (len(pods) > 1), exec_command(kubectl, pods[rank], script)
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            for line in process.stdout or ():
                with printing:
                    sys.stdout.buffer.write(prefix + line.removesuffix(b"\n") + b"\n")
                    sys.stdout.buffer.flush()
        return process.returncode

    with ThreadPoolExecutor(len(pods)) as pool:
        return next(filter(None, list(pool.map(show, pods))), 0)


@contextmanager
def forwarded(kubectl: Kubectl, pod: str, port: int, local_port: int) -> Iterator[tuple[int, "subprocess.Popen[str]"]]:
    """A port on loopback, for as long as the context lasts. Port 0 takes a free one."""
    command = kubectl.command("port-forward", "--address=127.0.0.1", f"pod/{pod}", f"{local_port or ''}:{port}")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as forwarder:
        try:
            assert forwarder.stdout
            said = forwarder.stdout.readline()
            if not (listening := re.match(r"Forwarding from 127\.0\.0\.1:(\d+)", said)):
                raise GpuyardError(f"The port can't be forwarded: {said.strip()}", "Try another `--port`.")
            # kubectl prints a line for each connection, and stalls if no one reads them.
            threading.Thread(target=deque, args=(forwarder.stdout, 0), daemon=True).start()
            yield int(listening[1]), forwarder
        finally:
            forwarder.terminate()
