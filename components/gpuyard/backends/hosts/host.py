"""One host of a Podman cluster: what it has, and which runs are live on it."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from gpuyard import shell
from gpuyard.backends.hosts import cdi
from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.backends.hosts.placement import Facts
from gpuyard.execution import layout
from gpuyard.execution.run import QueueEntry
from gpuyard.findings import GpuyardError
from gpuyard.remote import ssh_config
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.storage import folder
from gpuyard.storage.place import Place

_CGROUPS = "{{.Host.CgroupsVersion}} {{.Host.Security.Rootless}} {{.Host.CgroupControllers}}"
_SURVEY = f"""
command -v podman >/dev/null || exit 127
podman info --format '{_CGROUPS}' || exit
uname -n
command -v python3 || echo
{cdi.PRINT}"""
# Prints a line for each run that has a `launched` note and whose script is still running.
LIVE_SCRIPTS = """for note in */*@launched; do
    [ -f "$note" ] && [ ! -e "${note%@*}@ended" ] && read -r _ pid birth tag <"$note" || continue
    [ "$(cut -d ' ' -f 22 "/proc/$pid/stat" 2>/dev/null)" != "$birth" ] || echo "live ${note%@*} $tag"
done"""


def login_of(cluster: HostsCluster, host: HostKeys) -> Host:
    return Host(host.login, host.jump or cluster.jump, cluster.transport, cluster.kerberos, host.key)


@dataclass(frozen=True)
class Survey:
    facts: Facts
    hostname: str
    has_python: bool
    has_cdi: bool


@dataclass(frozen=True)
class HostFolder(Place):
    def cancel_command(self, ids: Sequence[str]) -> str:
        return shell.join(["touch", *(f"{self.folder}/{layout.RUNS}/{run}@cancelled" for run in ids)])

    def queue_entries(self) -> list[QueueEntry] | None:
        """Lists live runs and all containers, whose tags say which artifacts must stay. A run's id is `job/number`."""
        containers = """podman ps --all --filter label=gpuyard.uses --format '{{index .Labels "gpuyard.uses"}}'"""
        result = self.ask(
            f"{containers} || exit\ncd {shell.quote(self.folder)}/{layout.RUNS} || exit 0\n{LIVE_SCRIPTS}"
        )
        seen = [(line.split()[1] if line.startswith("live ") else "", line) for line in result.text.splitlines()]
        return None if result.status else [QueueEntry(run, "running", tag=line) for run, line in seen]


@dataclass
class Machine:
    name: str
    host: Host
    transport: Transport
    dir: str
    address: str | None
    gpus: Sequence[int] | None
    gpu_kind: str

    @classmethod
    def of(cls, cluster: HostsCluster, spec: HostKeys) -> "Machine":
        host = login_of(cluster, spec)
        return cls(
            spec.name, host, connect(host), spec.dir or cluster.dir, spec.address, spec.gpus, cluster.gpu_resource
        )

    @cached_property
    def place(self) -> Place:
        return HostFolder(self.transport, folder.find(self.transport, self.dir).path)

    def survey(self) -> Survey:
        result = self.place.ask(_SURVEY)
        if result.status:
            said = "is missing" if result.status == 127 else f"doesn't work: {result.tail(3)}"
            raise GpuyardError(
                f"Podman on {self.name} {said}.", "Ask its administrator for rootless Podman 4.1 or later."
            )
        head, _, specifications = result.text.partition(cdi.BREAK)
        info, hostname, python = head.splitlines()[-3:]
        cgroups, rootless, *controllers = re.findall(r"\w+", info)
        present = sorted({number for kind, number in cdi.devices_in(specifications) if kind == self.gpu_kind})
        if present and (absent := set(self.gpus or ()) - set(present)):
            cause = f"{self.name} has no GPU {min(absent)}: its CDI specification lists {len(present)}."
            raise GpuyardError(cause, "Correct the host's `gpus`, or remove that key.")
        facts = Facts(
            folder=self.place.folder,
            address=self.address or self._address(hostname),
            gpus=tuple(present) if self.gpus is None else tuple(self.gpus),
            limits=tuple(controllers) if cgroups == "v2" or rootless == "false" else (),
        )
        return Survey(facts, hostname, bool(python), bool(present))

    def _address(self, own_name: str) -> str:
        """Returns the address that SSH connects to, or the host's own name if that is the near end of a tunnel."""
        name = "localhost" if self.host.is_local else ssh_config.resolve(self.host).one("hostname")
        with suppress(ValueError):
            return own_name if ipaddress.ip_address(name).is_loopback else name
        return own_name if name == "localhost" else name
