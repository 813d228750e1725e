"""Running a command in one or several pods, and forwarding a port to a pod."""

import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from gpuyard import shell
from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import Visit
from gpuyard.remote.local import child_process
from gpuyard.remote.process import Process
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.transport import Transport, no_route


def exec_command(kubectl: Kubectl, pod: str, script: str, *options: str) -> list[str]:
    return kubectl.command("exec", *options, f"--container={names.CONTAINER}", pod, "--", *shell.RUN_SCRIPT, script)


class PodTransport(Transport):
    """Runs scripts in a pod as on any other host."""

    def __init__(self, kubectl: Kubectl, pod: str) -> None:
        super().__init__(f"the pod {pod}")
        self._kubectl, self._pod = kubectl, pod

    def start(self, command: str) -> AbstractContextManager[Process]:
        return child_process(self.terminal_command(command))

    def terminal_command(self, command: str) -> list[str]:
        return self._kubectl.command(
            "exec", "-i", f"--container={names.CONTAINER}", self._pod, "--", "sh", "-c", command
        )

    def dial(self, host: str, port: int) -> AbstractContextManager[Process]:
        raise no_route(self.address, host, port, "a pod's ports are forwarded")


def enter(kubectl: Kubectl, pods: Mapping[int, str], visit: Visit, script: str) -> int:
    """`pods` maps each rank to its running pod. Returns the first exit status that is not 0."""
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

    return next(filter(None, side_by_side(pods, show)), 0)


@contextmanager
def forwarded(kubectl: Kubectl, pod: str, port: int, local_port: int) -> Iterator[tuple[int, "subprocess.Popen[str]"]]:
    """Forwards a loopback port for as long as the context lasts. A `local_port` of 0 takes a free one."""
    command = kubectl.command("port-forward", "--address=127.0.0.1", f"pod/{pod}", f"{local_port or ''}:{port}")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as forwarder:
        try:
            assert forwarder.stdout
            while not (
                listening := re.match(r"Forwarding from 127\.0\.0\.1:(\d+)", said := forwarder.stdout.readline())
            ):
                if not said or said.startswith(("error:", "Unable to listen")):
                    raise GpuyardError(
                        f"The port can't be forwarded: {said.strip() or 'kubectl ended'}", "Try another `--port`."
                    )
                # It is a warning, or a login plugin's question.
                print(said, end="", file=sys.stderr, flush=True)
            # kubectl prints a line for each connection, and stalls if no one reads them.
            threading.Thread(target=deque, args=(forwarder.stdout, 0), daemon=True).start()
            yield int(listening[1]), forwarder
        finally:
            forwarder.terminate()
