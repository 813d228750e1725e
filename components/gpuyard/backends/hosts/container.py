"""A server's container on one host: reading its condition, starting it and stopping it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from gpuyard import shell
from gpuyard.backends.hosts.container_status import HostStatus, read_status
from gpuyard.execution import layout
from gpuyard.execution.servers import FIX_CRASH, FIX_OPEN_NOTEBOOK, OPEN_NOTEBOOK
from gpuyard.findings import GpuyardError
from gpuyard.spec.units import format_duration
from gpuyard.storage.claim import Claim
from gpuyard.storage.place import Place

Condition = Literal["running", "stopped", "idle", "crashed", "removed", "changed", "foreign"]
ON_PURPOSE = ("stopped", "idle")
_SETTLING_S = 2


@dataclass(frozen=True)
class Probe:
    """A probe tells whether a server answers."""

    port: int | None = None
    path: str | None = None
    is_notebook: bool = False

    def shell(self) -> str:
        """Prints an HTTP status, or 200 for an open port. Podman's own listener closes a connection at once."""
        if not self.port:
            return "echo 200"
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{self.port} || exit"
        if path := "/api/kernels" if self.is_notebook else self.path:
            ask = f"printf 'GET %s HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' {shell.quote(path)} >&3"
            return f"({connect}; {ask}; read -t 5 -r _ status _ <&3; echo $status) 2>/dev/null"
        return f"({connect}; read -t 1 -n 1 <&3; [ $? = 1 ] || echo 200) 2>/dev/null"


@dataclass(frozen=True)
class Container:
    place: Place
    workload: str
    name: str
    stack: str
    fingerprint: str

    @property
    def live(self) -> str:
        return shell.quote(f"{self.place.folder}/{layout.LIVE}/{self.workload}")

    def condition(self, known: HostStatus | None = None) -> tuple[Condition, str, int | None]:
        """Returns the condition, the container's id, and its exit status if it has ended."""
        known = known or read_status(self.place, [self.name], self.workload)
        found, marks = known.containers.get(self.name), known.marks.get(self.workload, [])
        identifier = found.identifier if found else ""
        if found and (found.stack != self.stack or (identifier not in marks and self._belongs_to_a_namesake())):
            return "foreign", identifier, None
        if found and found.status == "running":
            return "running" if identifier in marks else "changed", identifier, None
        if "stopped" in marks or "idle" in marks:
            return "stopped" if "stopped" in marks else "idle", identifier, None
        return ("crashed", identifier, found.exit_code) if found else ("removed", "", None)

    def other_folder(self) -> str | None:
        """Returns the folder whose script made the container, unless it is ours. A user's folders share one Podman."""
        label = shell.quote('{{index .Config.Labels "gpuyard.server"}}')
        folder = self.place.ask(f"podman container inspect --format {label} {self.name}").text.strip()
        return folder if folder.startswith("/") and folder != self.place.folder else None

    def _belongs_to_a_namesake(self) -> bool:
        folder = self.other_folder()
        return folder is not None and Claim(self.place.transport, folder, self.stack, self.fingerprint).is_anothers()

    def foreign(self) -> GpuyardError:
        cause = f"The container {self.name} on {self.place.transport.address} exists, and this stack didn't make it."
        return GpuyardError(f"{cause} It was left alone.", "Rename the workload, or set `gpuyard:owner`.")

    def do(self, action: Literal["start", "stop"]) -> None:
        result = self.place.ask(f"bash {shell.quote(f'{self.place.folder}/{layout.script(self.workload)}')} {action}")
        if result.status:
            cause = f"`{self.name}` can't {action} on {self.place.transport.address}: {result.tail(4)}"
            raise GpuyardError(cause, "Stop what holds its GPUs or its port, or check its image and `mounts`.")

    def wait(self, probe: Probe, timeout_s: int, report: Callable[[str], None]) -> None:
        started = time.monotonic()
        while True:
            status = self.place.ask(probe.shell()).text.strip()
            condition, _, code = self.condition()
            waited = time.monotonic() - started
            if condition in ON_PURPOSE:
                return
            if condition == "crashed":
                cause = f"`{self.name}` can't start: it exited with status {code}. The end of its log:\n{self._log()}"
                raise GpuyardError(cause, FIX_CRASH)
            if condition != "running":
                cause = f"Something else removed or replaced `{self.name}` while it was starting."
                raise GpuyardError(cause, "Try again. `podman events` on its host shows what happened.")
            if probe.is_notebook and status == "200":
                self.place.ask(f"podman rm --force --time 0 {self.name}")
                raise GpuyardError(f"`{self.name}` was removed: {OPEN_NOTEBOOK}.", FIX_OPEN_NOTEBOOK)
            if (status == "403" if probe.is_notebook else status[:1] in ("2", "3")) and waited >= _SETTLING_S:
                return
            if waited > timeout_s:
                cause = f"`{self.name}` doesn't answer on port {probe.port} after {format_duration(timeout_s)}."
                raise GpuyardError(cause, "See `gpuyard logs`. It must listen on 0.0.0.0. Or raise `start_timeout`.")
            report("waiting for it to answer")
            time.sleep(1)

    def _log(self) -> str:
        """Returns the end of the log. Secrets are masked on the host, so that they never leave it."""
        file = shell.quote(f"{self.place.folder}/secrets/{self.workload}.env")
        return self.place.ask(
            f"""log=$(podman logs --tail 15 {self.name} 2>&1)
[ ! -f {file} ] || . {file}
for name in $(sed -n 's/^export \\([A-Za-z0-9_]*\\)=.*/\\1/p' {file}); do log=${{log//"${{!name}}"/[secret]}}; done
printf %s "$log\""""
        ).text
