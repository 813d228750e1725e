"""One host of a cluster: what it has, and which runs are live on it."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from gpuyard import shell
from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.backends.hosts.placement import Facts
from gpuyard.backends.hosts.runtime import HostRuntime, host_runtime
from gpuyard.execution import layout
from gpuyard.execution.run import QueueEntry
from gpuyard.findings import GpuyardError
from gpuyard.remote import ssh_config
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.transport import Transport
from gpuyard.storage import folder
from gpuyard.storage.place import Place

# Prints a line for each run that has a `launched` note and whose script is still running.
LIVE_SCRIPTS = """for note in */*@launched; do
    [ -f "$note" ] && [ ! -e "${note%@*}@ended" ] && read -r _ pid birth tag <"$note" || continue
    [ "$(cut -d ' ' -f 22 "/proc/$pid/stat" 2>/dev/null)" != "$birth" ] || echo "live ${note%@*} $tag"
done"""


def login_of(cluster: HostsCluster, host: HostKeys) -> Host:
    return Host(host.login, host.jump or cluster.jump, cluster.transport, cluster.kerberos, host.key)


@dataclass(frozen=True)
class HostSurvey:
    facts: Facts
    hostname: str
    has_python: bool
    has_gpus: bool


@dataclass(frozen=True)
class HostFolder(Place):
    runtime: HostRuntime

    def cancel_command(self, ids: Sequence[str]) -> str:
        return shell.join(["touch", *(f"{self.folder}/{layout.RUNS}/{run}@cancelled" for run in ids)])

    def queue_entries(self) -> list[QueueEntry] | None:
        """Lists live runs and all containers, whose tags say which artifacts must stay. A run's id is `job/number`."""
        result = self.ask(
            f"{self.runtime.list_tags} || exit\ncd {shell.quote(self.folder)}/{layout.RUNS} || exit 0\n{LIVE_SCRIPTS}"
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
    runtime: HostRuntime

    @classmethod
    def of(cls, cluster: HostsCluster, spec: HostKeys) -> "Machine":
        host = login_of(cluster, spec)
        return cls(
            spec.name,
            host,
            connect(host),
            spec.dir or cluster.dir,
            spec.address,
            spec.gpus,
            cluster.gpu_resource,
            host_runtime(cluster.kind),
        )

    @cached_property
    def place(self) -> Place:
        return HostFolder(self.transport, folder.find(self.transport, self.dir).path, self.runtime)

    def survey(self) -> HostSurvey:
        result = self.place.ask(f'echo "$(uname -n) $(command -v python3)"\n{self.runtime.survey}')
        if result.status:
            raise self.runtime.unusable(self.name, result.status, result.tail(3))
        first, _, rest = result.text.partition("\n")
        hostname, _, python = first.partition(" ")
        offer = self.runtime.read_survey(rest, self.gpu_kind)
        if offer.gpus and (absent := set(self.gpus or ()) - set(offer.gpus)):
            cause = f"{self.name} has no GPU {min(absent)}: it has {len(offer.gpus)}."
            raise GpuyardError(cause, "Correct the host's `gpus`, or remove that key.")
        gpus = offer.gpus if self.gpus is None else tuple(self.gpus)
        facts = Facts(self.place.folder, self.address or self._address(hostname), gpus, offer.limits)
        return HostSurvey(facts, hostname, bool(python), bool(offer.gpus))

    def mark_of_host(self) -> str:
        """Returns the quoted path of the file that says whose the folder is, since workstations often share homes."""
        return shell.quote(f"{self.place.folder}/.gpuyard/host")

    def is_free_for(self, job: str | None, gpus: int, present: Sequence[int]) -> bool:
        """Whether a run would start at once, if it takes turns with the others of `job`."""
        free, live = self.free_gpus(present)
        return free >= gpus and job not in live

    def free_gpus(self, present: Sequence[int]) -> tuple[int, list[str]]:
        """Also names the jobs that have live runs. One that has yet to reserve its GPUs counts as holding them."""
        enter = f"cd {shell.quote(self.place.folder)}/{layout.RUNS} 2>/dev/null || exit 0"
        each = (
            """while read -r _ run _; do echo "live $run"; ls "$run"@reserved* || sed 's/^/asks /' "$run@asks"; done"""
        )
        text = self.place.ask(f"{self.runtime.list_held_gpus}\necho ==\n{enter}\n{{ {LIVE_SCRIPTS}; }} | {each}").text
        held, _, runs = text.partition("==\n")
        free = set(present) - set(map(int, re.findall(r"\d+", held)))
        asked = sum(map(int, re.findall(r"(?m)^asks \S+ (\d+)", runs)))
        return len(free) - asked, re.findall(r"(?m)^live ([^/]+)/", runs)

    def _address(self, own_name: str) -> str:
        """Returns the address that SSH connects to, or the host's own name if that is the near end of a tunnel."""
        name = "localhost" if self.host.is_local else ssh_config.resolve(self.host).one("hostname")
        with suppress(ValueError):
            return own_name if ipaddress.ip_address(name).is_loopback else name
        return own_name if name == "localhost" else name
