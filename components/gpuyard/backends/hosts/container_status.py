"""Reading the status of all servers on a host in one round trip."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.storage.place import Place

_FIELDS = 'container {{.Name}} {{.Id}} {{.State.Status}} {{.State.ExitCode}} {{index .Config.Labels "gpuyard.stack"}}'


@dataclass(frozen=True)
class ContainerStatus:
    identifier: str
    status: str
    exit_code: int
    stack: str


@dataclass(frozen=True)
class HostStatus:
    containers: dict[str, ContainerStatus]
    """This maps the name of each container that exists to its status."""
    marks: dict[str, list[str]]
    """This maps a workload to the file names in its live folder and the id of the container that it started."""


def read_status(place: Place, names: Sequence[str], workload: str | None = None) -> HostStatus:
    """Reads the status of these containers, and the marks of one workload or, by default, of all."""
    result = place.ask(
        f"""podman container exists {shell.quote(names[0])}; case $? in 0 | 1) ;; *) exit 1 ;; esac
{shell.join(["podman", "container", "inspect", "--format", _FIELDS, *names])} 2>/dev/null
cd {shell.quote(f"{place.folder}/{layout.LIVE}")} 2>/dev/null || exit 0
for own in {shell.quote(workload) if workload else "*"}; do
    [ ! -d "$own" ] || echo marks "$own" $(ls "$own") $(cat "$own/container" 2>/dev/null)
done"""
    )
    if result.status:
        cause = f"Podman on {place.transport.address} does not answer: {result.tail(2)}"
        raise GpuyardError(cause, "Try `podman ps` there.")
    found = HostStatus({}, {})
    for line in result.text.splitlines():
        match line.split():
            case ["container", name, identifier, status, code, *stack]:
                found.containers[name] = ContainerStatus(identifier, status, int(code), " ".join(stack))
            case ["marks", name, *marks]:
                found.marks[name] = marks
    return found
