"""A service or a notebook on Podman hosts, as the commands use it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote

from gpuyard import shell
from gpuyard.backends.hosts import placement
from gpuyard.backends.hosts.container import Container, Probe
from gpuyard.backends.hosts.host import Machine
from gpuyard.backends.hosts.hosts import Machines, show_each
from gpuyard.execution.needs import Needs
from gpuyard.execution.run import Run, watch
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import ServerControl, Visit
from gpuyard.plan.model import Server
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.tunnel import tunnel


def probe_of(server: Server, rank: int) -> Probe:
    port = placement.port_of(server, rank)
    return Probe(port, getattr(server.spec, "ready", None), bool(port) and server.request.kind == "notebook")


class PodmanServer(ServerControl):
    def __init__(self, server: Server, hosts: Machines) -> None:
        self._server, self._hosts, self._machines = server, hosts, hosts.of(server)

    def _container(self, machine: Machine) -> Container:
        name = placement.container_name(self._server, self._machines.index(machine))
        identity = self._server.identity
        return Container(machine.place, self._server.name, name, str(identity), identity.fingerprint)

    def state(self) -> Run | None:
        name = self._server.name
        seen = side_by_side(self._machines, lambda machine: self._container(machine).condition())
        if all(condition in ("removed", "foreign") for condition, _, _ in seen):
            return None
        for machine, (condition, _, code) in zip(self._machines, seen, strict=True):
            if condition in ("stopped", "idle"):
                return Run(name, "", "stopped", "it was idle" if condition == "idle" else None)
            if condition != "running":
                what = "has ended" if condition == "crashed" else "is missing or was changed"
                return Run(name, seen[0][1][:12], "failed", f"its container on {machine.name} {what}", code)
        return Run(name, seen[0][1][:12], "running")

    def _require_running(self) -> Run:
        if (run := self.state()) and run.state == "running":
            return run
        if run and run.state == "stopped":
            raise GpuyardError(f"{self._server.subject} is stopped.", f"Run `gpuyard start {self._server.name}`.")
        fix = f"Run `pulumi up -s {self._server.identity.stack}`. It starts it, or says why not."
        raise GpuyardError(f"{self._server.subject} is not running" + (f": {run.reason}." if run else "."), fix)

    @contextmanager
    def reached(self, forward: bool, local_port: int) -> Iterator[tuple[str, Callable[[], object] | None]]:
        if not (port := placement.port_of(self._server, 0)):
            raise GpuyardError(f"{self._server.subject} has nothing to open.", "Give it a `port`.")
        run, first, path = self._require_running(), self._machines[0], ""
        if self._server.request.kind == "notebook":
            file = shell.quote(f"{first.place.folder}/secrets/{self._server.name}.env")
            token = first.transport.run(f'. {file} && printf %s "$JUPYTER_TOKEN"').text
            path = f"lab?token={quote(token, safe='')}"
        if not (forward or local_port) and (first.host.is_local or placement.is_public(self._server.spec)):
            address = "127.0.0.1" if first.host.is_local else self._hosts.facts_of(self._server)[0].address
            yield f"http://{address}:{port}/{path}", None
            return
        with tunnel(first.transport, "127.0.0.1", port, local_port) as near:
            yield f"http://127.0.0.1:{near}/{path}", lambda: watch(run, self._refreshed, lambda _: None)

    def _refreshed(self, run: Run) -> Run:
        return self.state() or Run(run.name, run.id, "unknown")

    def show_log(self, follow: bool, tail: int | None) -> int:
        if (run := self.state()) is None or run.state == "stopped":
            self._require_running()
        options = f"--follow={str(follow).lower()} --tail={-1 if tail is None else tail}"
        return show_each(self._machines, lambda machine: f"podman logs {options} {self._container(machine).name}")

    def visit(self, visit: Visit) -> int:
        self._require_running()

        def enter(rank: int, script: str, options: str) -> str:
            name = placement.container_name(self._server, rank)
            return f"podman exec {options}{shell.join([name, *shell.RUN_SCRIPT, script])}"

        return self._hosts.visit(self._server, visit, Needs(None, None, None, None), enter)

    def stop(self) -> None:
        if self.state() is None:
            self._require_running()
        side_by_side(self._machines, lambda machine: self._container(machine).do("stop"))

    def start(self, report: Callable[[str], None]) -> None:
        def start(machine: Machine) -> None:
            if (container := self._container(machine)).condition()[0] != "running":
                container.do("start")
            container.wait(
                probe_of(self._server, self._machines.index(machine)), self._server.spec.start_timeout, report
            )

        if self.state() is None:
            self._require_running()
        side_by_side(self._machines, start)
