"""A service or a notebook as the commands use it: its address, its log, a shell, and stopping it."""

import base64
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

from gpuyard import shell
from gpuyard.backends.kubernetes import container, names, ownership, rollout, sessions
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl, selector_text
from gpuyard.execution import in_container
from gpuyard.execution.run import Run
from gpuyard.execution.servers import TOKEN_VARIABLE
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import ServerControl, Visit
from gpuyard.plan.model import Server
from gpuyard.spec.workloads import Notebook


class _Deployed:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.name = names.object_name(server)
        self.kubectl = Kubectl(server.on(KubernetesCluster).context, server.on(KubernetesCluster).namespace)
        self._run_up = f"Run `pulumi up -s {server.identity.stack}`."
        seen = rollout.observe(self.kubectl, self.name)
        if seen is None:
            raise GpuyardError(f"{server.subject} is not on the cluster.", self._run_up)
        if strangers := ownership.foreign([seen.deployment], names.stack_label(server.identity)):
            raise GpuyardError(f"{server.subject}: {ownership.describe(strangers)}.", "Check the stack's name.")
        self.seen = seen

    def pods(self) -> list[str]:
        """Those that run come first, and then by name, so that a replica keeps its number."""
        if self.seen.stopped and not self.seen.pods:
            raise GpuyardError(f"{self.server.subject} is stopped.", f"Run `gpuyard start {self.server.name}`.")
        if not self.seen.pods:
            raise GpuyardError(f"{self.server.subject} has no pod.", f"{self._run_up} It starts it, or says why not.")
        ordered = sorted((pod["status"].get("phase") != "Running", pod["metadata"]["name"]) for pod in self.seen.pods)
        return [name for _, name in ordered]

    def mark(self, stopped: bool) -> None:
        change = names.STOPPED_ANNOTATION + ("=command" if stopped else "-")
        marker = f"configmap/{names.power_name(self.name)}"
        found = self.kubectl.get(marker)
        if not found or ownership.foreign(found, names.stack_label(self.server.identity)):
            raise GpuyardError(f"{self.server.subject} lacks its {marker}.", self._run_up)
        self.kubectl.run("annotate", "--overwrite", marker, change)

    def scale(self, replicas: int) -> None:
        self.kubectl.run("scale", f"deployment/{self.name}", f"--replicas={replicas}")

    def token_query(self) -> str:
        if not isinstance(self.server.spec, Notebook):
            return ""
        secrets = self.kubectl.get(f"secret/{self.name}")
        if not secrets:
            raise GpuyardError(f"The Secret of {self.server.subject} is missing.", self._run_up)
        return f"lab?token={quote(base64.b64decode(secrets[0]['data'][TOKEN_VARIABLE]), safe='')}"

    def public_url(self) -> str | None:
        self.pods()
        address = names.url(self.server)
        return address + self.token_query() if address else None

    def logs_command(self, follow: bool, tail: int | None) -> list[str]:
        options = [f"--container={names.CONTAINER}", f"--tail={-1 if tail is None else tail}", f"--follow={follow}"]
        if len(self.seen.pods) > 1:
            everyone = f"--selector={names.INSTANCE_LABEL}={self.name}"
            return self.kubectl.command(
                "logs", everyone, "--prefix", f"--max-log-requests={len(self.seen.pods)}", *options
            )
        return self.kubectl.command("logs", self.pods()[0], *options)


class KubernetesServer(ServerControl):
    def __init__(self, server: Server) -> None:
        self.server = server

    def state(self) -> Run | None:
        server = self.server
        kubectl = Kubectl(server.on(KubernetesCluster).context, server.on(KubernetesCluster).namespace)
        seen = rollout.observe(kubectl, names.object_name(server))
        if seen is None or ownership.foreign([seen.deployment], names.stack_label(server.identity)):
            return None
        pod = seen.pods[0]["metadata"]["name"] if seen.pods else ""
        if not seen.deployment["spec"]["replicas"]:
            reasons = {"idle": "it was idle", None: "it is scaled to 0"}
            return Run(server.name, "", "stopped", reasons.get(seen.stopped))
        if seen.is_ready:
            return Run(server.name, pod, "running")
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
        pod = deployed.pods()[0]
        with sessions.forwarded(deployed.kubectl, pod, self.server.spec.port, local_port) as (port, forwarder):
            yield f"http://127.0.0.1:{port}/{deployed.token_query()}", forwarder.wait

    def show_log(self, follow: bool, tail: int | None) -> int:
        os.execvp("kubectl", _Deployed(self.server).logs_command(follow, tail))

    def visit(self, visit: Visit) -> int:
        deployed = _Deployed(self.server)
        script = [*shell.exports(container.environment(self.server).late), in_container.visiting(visit.words)]
        return sessions.enter(deployed.kubectl, dict(enumerate(deployed.pods())), visit, "\n".join(script))

    def stop(self) -> None:
        deployed = _Deployed(self.server)
        deployed.mark(stopped=True)
        deployed.scale(0)
        # Its GPUs are free only once its pods are gone.
        with suppress(GpuyardError):
            deployed.kubectl.run("wait", "pods", "--for=delete", selector_text(names.selector(deployed.name)))

    def start(self, report: Callable[[str], None]) -> None:
        deployed = _Deployed(self.server)
        deployed.mark(stopped=False)
        deployed.scale(self.server.request.nodes)
        rollout.wait(deployed.kubectl, deployed.name, self.server.spec.start_timeout, (), report)
