"""Running commands on several hosts of a cluster at once."""

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from subprocess import call
from typing import TypeVar

from gpuyard import shell
from gpuyard.backends.hosts import placement
from gpuyard.backends.hosts.cluster import HostsCluster
from gpuyard.backends.hosts.host import Machine
from gpuyard.backends.hosts.placement import Facts
from gpuyard.execution import in_container
from gpuyard.execution.needs import Needs
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import Visit
from gpuyard.plan.model import AnyWorkload
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.transport import UnreachableError

T = TypeVar("T")
_printing = threading.Lock()


def on_those_that_answer(
    machines: Iterable[Machine], ask: Callable[[Machine], T]
) -> tuple[dict[str, T], GpuyardError | None]:
    """Returns the answers by host name, and the first error if a host was unreachable."""
    failures: list[GpuyardError] = []
    answers: dict[str, T] = {}

    def tried(machine: Machine) -> None:
        try:
            answers[machine.name] = ask(machine)
        except UnreachableError as error:
            failures.append(error)

    side_by_side(machines, tried)
    return answers, next(iter(failures), None)


class Machines(dict[str, Machine]):
    def __init__(self, cluster: HostsCluster) -> None:
        super().__init__({spec.name: Machine.of(cluster, spec) for spec in cluster.hosts})
        self._facts: dict[str, Facts] = {}

    def of(self, workload: AnyWorkload) -> list[Machine]:
        return [self[host.name] for host in placement.hosts_of(workload)]

    def facts_of(self, workload: AnyWorkload) -> list[Facts]:
        new = [machine for machine in self.of(workload) if machine.name not in self._facts]
        self._facts |= side_by_side(new, lambda machine: (machine.name, machine.survey().facts))
        return [self._facts[machine.name] for machine in self.of(workload)]

    def visit(self, workload: AnyWorkload, visit: Visit, needs: Needs, enter: Callable[[int, str, str], str]) -> int:
        """Runs the command where the workload runs. `enter` makes shell from a rank, a script and Podman's options."""
        machines = self.of(workload)

        def command(machine: Machine) -> str:
            before = machine.runtime.environment(workload, needs, rank := machines.index(machine))
            options = "--interactive " * (visit.node is not None) + "--tty " * visit.terminal
            return enter(rank, "\n".join([*before, in_container.visiting(visit.words)]), options)

        if visit.node is None:
            return show_each(machines, command)
        return attached(machines[visit.node], command(machines[visit.node]), visit.terminal)


def attached(machine: Machine, command: str, terminal: bool) -> int:
    if not terminal:
        return machine.transport.run_attached(command)
    script = f'{shell.BECOME_A_LOGIN_SHELL}\nrm "$0"\n{command}'
    # The login shell may be csh, which reads no quoted newline.
    made = machine.transport.run(f'file=$(mktemp) && printf %s {shell.quote(script)} >"$file" && echo "$file"')
    return call(machine.transport.terminal_command(f"exec bash {made.text.strip()}"))


def show_each(machines: Sequence[Machine], command: Callable[[Machine], str]) -> int:
    """Streams the hosts' output, with each line's host if there are several. Returns the first failing status."""
    statuses: dict[str, int | GpuyardError] = {}

    def show(machine: Machine) -> None:
        rest, prefix = b"", f"[{machine.name}] ".encode() if machines[1:] else b""

        def take(chunk: bytes) -> None:
            nonlocal rest
            *lines, rest = (rest + chunk).split(b"\n")
            with _printing:
                sys.stdout.buffer.write(b"".join(prefix + line + b"\n" for line in lines))
                sys.stdout.buffer.flush()

        try:
            result = machine.transport.run(f"exec 2>&1 </dev/null\n{command(machine)}", login=True, on_output=take)
            take(b"\n" if rest else b"")
            statuses[machine.name] = result.status
        except GpuyardError as error:
            statuses[machine.name] = error

    # The threads are daemons, so that Ctrl-C doesn't wait for them.
    threads = [threading.Thread(target=show, args=(machine,), daemon=True) for machine in machines]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for name, status in statuses.items():
        if isinstance(status, GpuyardError):
            raise status
        if status and machines[1:]:
            print(f"gpuyard: it ended with status {status} on {name}.", file=sys.stderr)
    return next((status for status in statuses.values() if isinstance(status, int) and status), 0)
