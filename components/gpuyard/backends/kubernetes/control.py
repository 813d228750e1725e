"""A service or a notebook as the commands use it: its address, its log, a shell, and stopping it."""

import base64
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

from gpuyard import shell
from gpuyard.backends.kubernetes import container, names, ownership, rollout, sessions
from gpuyard.backends.kubernetes.claim import warn_of_a_rename
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.kubectl import Kubectl, selector_text
from gpuyard.backends.kubernetes.turns import Turns, ceilings_for
from gpuyard.execution import in_container
from gpuyard.execution.run import Run
from gpuyard.execution.servers import SERVICE_TOKEN, TOKEN_VARIABLE
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import ServerControl, Visit
from gpuyard.plan.model import Server
from gpuyard.spec.workloads import Notebook


class KubernetesServer(ServerControl):
    def __init__(self, server: Server) -> None:
        cluster = server.on(KubernetesCluster)
        self.server = server
        self._name = names.object_name(server)
        self._stack_label = names.stack_label(server.identity)
        self._kubectl = Kubectl(cluster.context, cluster.namespace)
        self._run_up = f"Run `pulumi up -s {server.identity.stack}`."

    def state(self) -> Run | None:
        seen = rollout.observe(self._kubectl, self._name)
        if seen and ownership.foreign([seen.deployment], self._stack_label):
            warn_of_a_rename(self._kubectl, self.server.identity)
            return None
        if seen is None:
            return None
        pod = seen.pods[0]["metadata"]["name"] if seen.pods else ""
        if not seen.deployment["spec"]["replicas"]:
            reasons = {"idle": "it was idle", None: "it is scaled to 0"}
            return Run(self.server.name, "", "stopped", reasons.get(seen.stopped))
        if seen.is_ready:
            return Run(self.server.name, pod, "running")
        obstacle = rollout.find_obstacle(self._kubectl, seen)
        reason = obstacle.cause.splitlines()[0]
        return Run(self.server.name, pod, "queued" if obstacle.patience_s is None else "failed", reason)

    @contextmanager
    def reached(self, forward: bool, local_port: int) -> Iterator[tuple[str, Callable[[], object] | None]]:
        pod = self._pods(self._observe())[0]
        if not (forward or local_port) and (url := names.url(self.server)):
            yield url + self._token_query(), None
            return
        with sessions.forwarded(self._kubectl, pod, self.server.spec.port, local_port) as (port, forwarder):
            yield f"http://127.0.0.1:{port}/{self._token_query()}", forwarder.wait

    def show_log(self, follow: bool, tail: int | None) -> int:
        seen = self._observe()
        if len(seen.pods) > 1:
            pods = [
                f"--selector={names.INSTANCE_LABEL}={self._name}",
                "--prefix",
                f"--max-log-requests={len(seen.pods)}",
            ]
        else:
            pods = self._pods(seen)
        options = [f"--container={names.CONTAINER}", f"--tail={-1 if tail is None else tail}", f"--follow={follow}"]
        os.execvp("kubectl", self._kubectl.command("logs", *pods, *options))

    def visit(self, visit: Visit) -> int:
        pods = self._pods(self._observe())
        script = [*shell.exports(container.environment(self.server).late), in_container.visiting(visit.words)]
        return sessions.enter(self._kubectl, dict(enumerate(pods)), visit, "\n".join(script))

    def stop(self) -> None:
        self._scale(0, stopped=True)
        # Its GPUs are free only once its pods are gone.
        with suppress(GpuyardError):
            self._kubectl.run("wait", "pods", "--for=delete", selector_text(names.selector(self._name)))

    def start(self, report: Callable[[str], None]) -> None:
        live = self._observe().deployment
        wanted = live | {"spec": live["spec"] | {"replicas": self.server.request.nodes}}
        turns = Turns(
            self._kubectl, self._stack_label, ceilings_for(self.server.on(KubernetesCluster), self.server.spec.waive)
        )
        if not live["spec"]["replicas"] and (reason := turns.take([wanted])):
            raise GpuyardError(f"{self.server.subject} can't start now: {reason}.", "Wait for that, or end it.")
        self._scale(self.server.request.nodes, stopped=False)
        rollout.wait(self._kubectl, self._name, self.server.spec.start_timeout, (), report)

    def _observe(self) -> rollout.Observation:
        """Raises unless the Deployment exists and is this stack's."""
        seen = rollout.observe(self._kubectl, self._name)
        if seen is None:
            raise GpuyardError(f"{self.server.subject} is not on the cluster.", self._run_up)
        ownership.refuse_foreign([seen.deployment], self._stack_label, self.server.subject, "Check the stack's name.")
        return seen

    def _pods(self, seen: rollout.Observation) -> list[str]:
        """Running pods come first, in the order of their names, so that a replica keeps its number."""
        if seen.stopped and not seen.pods:
            raise GpuyardError(f"{self.server.subject} is stopped.", f"Run `gpuyard start {self.server.name}`.")
        if not seen.pods:
            raise GpuyardError(f"{self.server.subject} has no pod.", f"{self._run_up} It starts it, or says why not.")
        ordered = sorted((pod["status"].get("phase") != "Running", pod["metadata"]["name"]) for pod in seen.pods)
        return [name for _, name in ordered]

    def _scale(self, replicas: int, stopped: bool) -> None:
        """Also records whether the server was stopped on purpose, so that `up` leaves it stopped."""
        self._observe()
        marker = f"configmap/{names.power_name(self._name)}"
        found = self._kubectl.get(marker)
        if not found or ownership.foreign(found, self._stack_label):
            raise GpuyardError(f"{self.server.subject} lacks its {marker}.", self._run_up)
        self._kubectl.run(
            "annotate", "--overwrite", marker, names.STOPPED_ANNOTATION + ("=command" if stopped else "-")
        )
        self._kubectl.run("scale", f"deployment/{self._name}", f"--replicas={replicas}")

    def _token_query(self) -> str:
        is_notebook = isinstance(self.server.spec, Notebook)
        if not is_notebook and not getattr(self.server.spec, "token", False):
            return ""
        secrets = self._kubectl.get(f"secret/{self._name}")
        if not secrets:
            raise GpuyardError(f"The Secret of {self.server.subject} is missing.", self._run_up)
        token = base64.b64decode(secrets[0]["data"][TOKEN_VARIABLE if is_notebook else SERVICE_TOKEN])
        if not is_notebook:
            print(f"Authorization: Bearer {token.decode()}", file=sys.stderr)
        return f"lab?token={quote(token, safe='')}" if is_notebook else ""
