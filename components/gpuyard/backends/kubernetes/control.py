"""Reaching a service or a notebook that is running: its address, its log and a shell."""

import base64
import os
import re
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import quote

from gpuyard import shell
from gpuyard.backends.control import ServerControl, Visit
from gpuyard.backends.kubernetes import container, names, ownership, rollout
from gpuyard.backends.kubernetes.kubectl import Kubectl
from gpuyard.backends.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Server
from gpuyard.spec.workloads import Notebook


class _Deployed:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.name = names.object_name(server)
        self.kubectl = Kubectl(server.cluster.spec.context, server.cluster.spec.namespace)
        self._run_up = f"Run `pulumi up -s {server.identity.stack}`."
        seen = rollout.observe(self.kubectl, self.name)
        if seen is None:
            raise GpuyardError(f"{server.subject} is not on the cluster.", self._run_up)
        if strangers := ownership.foreign([seen.deployment], names.stack_label(server.identity)):
            raise GpuyardError(f"{server.subject}: {ownership.describe(strangers)}.", "Check the stack's name.")
        self.seen = seen

    def _pod(self) -> str:
        if not self.seen.pods:
            raise GpuyardError(f"{self.server.subject} has no pod.", f"{self._run_up} It starts it, or says why not.")
        running_first = sorted(self.seen.pods, key=lambda pod: pod["status"].get("phase") != "Running")
        return str(running_first[0]["metadata"]["name"])

    def _token_query(self) -> str:
        if not isinstance(self.server.spec, Notebook):
            return ""
        secrets = self.kubectl.get(f"secret/{self.name}")
        if not secrets:
            raise GpuyardError(f"The Secret of {self.server.subject} is missing.", self._run_up)
        return f"lab?token={quote(base64.b64decode(secrets[0]['data'][names.TOKEN_VARIABLE]), safe='')}"

    def public_url(self) -> str | None:
        self._pod()
        address = names.url(self.server)
        return address + self._token_query() if address else None

    @contextmanager
    def forwarded(self, local_port: int) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
        """A URL on loopback, for as long as the context lasts. Port 0 takes a free one."""
        ports = f"{local_port or ''}:{self.server.spec.port}"
        command = self.kubectl.command("port-forward", "--address=127.0.0.1", f"pod/{self._pod()}", ports)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as forwarder:
            try:
                assert forwarder.stdout
                said = forwarder.stdout.readline()
                if not (listening := re.match(r"Forwarding from (127\.0\.0\.1:\d+)", said)):
                    raise GpuyardError(f"The port can't be forwarded: {said.strip()}", "Try another `--port`.")
                # kubectl prints a line for each connection, and stalls if no one reads them.
                threading.Thread(target=deque, args=(forwarder.stdout, 0), daemon=True).start()
                yield f"http://{listening[1]}/{self._token_query()}", forwarder
            finally:
                forwarder.terminate()

    def logs_command(self, follow: bool, tail: int | None) -> list[str]:
        options = [f"--container={names.CONTAINER}", f"--tail={-1 if tail is None else tail}", f"--follow={follow}"]
        if len(self.seen.pods) > 1:
            everyone = f"--selector={names.INSTANCE_LABEL}={self.name}"
            return self.kubectl.command(
                "logs", everyone, "--prefix", f"--max-log-requests={len(self.seen.pods)}", *options
            )
        return self.kubectl.command("logs", self._pod(), *options)

    def exec_command(self, words: Sequence[str], terminal: bool) -> list[str]:
        """With no words, a shell. Either way with the variables that the server itself has."""
        start = 'exec "$@"' if words else 'exec "$(command -v bash || echo sh)"'
        script = "\n".join([*shell.exports(container.environment(self.server).late), start])
        options = ["--stdin", *(["--tty"] if terminal else []), f"--container={names.CONTAINER}"]
        return self.kubectl.command("exec", *options, self._pod(), "--", "/bin/sh", "-c", script, "sh", *words)


class KubernetesServer(ServerControl):
    def __init__(self, server: Server) -> None:
        self.server = server

    def state(self) -> Run | None:
        server = self.server
        kubectl = Kubectl(server.cluster.spec.context, server.cluster.spec.namespace)
        seen = rollout.observe(kubectl, names.object_name(server))
        if seen is None or ownership.foreign([seen.deployment], names.stack_label(server.identity)):
            return None
        pod = seen.pods[0]["metadata"]["name"] if seen.pods else ""
        if seen.is_ready:
            return Run(server.name, pod, "running") if pod else Run(server.name, "", "stopped", "it is scaled to 0")
        obstacle = rollout.find_obstacle(kubectl, seen)
        return Run(
            server.name, pod, "queued" if obstacle.patience_s is None else "failed", obstacle.cause.splitlines()[0]
        )

    @contextmanager
    def reached(self, forward: bool, local_port: int) -> Iterator[tuple[str, Callable[[], object] | None]]:
        deployed = _Deployed(self.server)
        if not (forward or local_port) and (url := deployed.public_url()):
            yield url, None
            return
        with deployed.forwarded(local_port) as (url, forwarder):
            yield url, forwarder.wait

    def show_log(self, follow: bool, tail: int | None) -> int:
        os.execvp("kubectl", _Deployed(self.server).logs_command(follow, tail))

    def visit(self, visit: Visit) -> int:
        os.execvp("kubectl", _Deployed(self.server).exec_command(visit.words, visit.terminal))
