"""The runs of a stack's jobs on its hosts: finding, starting and cancelling them."""

import random
import re
from collections.abc import Mapping, Sequence

from gpuyard import shell
from gpuyard.backends.hosts.host import LIVE_SCRIPTS, Machine
from gpuyard.backends.hosts.hosts import Machines, on_those_that_answer
from gpuyard.backends.hosts.run_state import NodeNotes, decide
from gpuyard.execution import layout
from gpuyard.execution.notes import PRINT_NOTES, mark, marked, note, read_notes
from gpuyard.execution.run import Run, parents_to_wait_for
from gpuyard.findings import GpuyardError
from gpuyard.remote.threads import side_by_side

# A scope of its own outlives the login's, where systemd would end that.
_DETACHED = "scope='systemd-run --user --scope --quiet'; $scope true 2>/dev/null || scope=\nsetsid $scope"
# Tells a run whose submission failed from one that the user cancelled, which must not be started again.
_WITHDRAWN = "withdrawn"


class Runs:
    def __init__(self, hosts: Machines) -> None:
        self._hosts = hosts
        self.outage: GpuyardError | None = None

    def find(self, keys: Mapping[str, str]) -> list[Run]:
        """Lists the runs of the jobs with these names and run keys, oldest first."""

        def ask(machine: Machine) -> str:
            # What is live comes first: a run that ends in between has then left its note.
            enter = f"cd {shell.quote(machine.place.folder)}/{layout.RUNS} 2>/dev/null || exit 0"
            return machine.place.ask(f"{enter}\n{machine.runtime.list_running}\n{LIVE_SCRIPTS}\n{PRINT_NOTES}").text

        answers, self.outage = on_those_that_answer(self._hosts.values(), ask)
        nodes: dict[tuple[str, str], list[NodeNotes]] = {}
        for host in (host for host in self._hosts if host in answers):
            live = set(re.findall(r"(?m)^(?:live|running) (\S+)", answers[host]))
            for (name, run_id), notes in read_notes(answers[host], keys).items():
                is_live = bool(live & {f"{name}/{run_id}", f"{keys[name]}.{run_id}"}) and not notes.of("ended")
                nodes.setdefault((name, run_id), []).append(NodeNotes(host, notes, is_live))
        ordered = sorted(nodes.items(), key=lambda item: item[1][0].notes.order)
        return [decide(name, found, self.outage is None) for (name, _), found in ordered]

    def submit(
        self,
        name: str,
        machines: Sequence[Machine],
        keys: Mapping[str, str],
        versions: Sequence[str] = (),
        counter: Machine | None = None,
    ) -> str:
        """`keys` has the run keys of the job and of its `after`. A job with `versions` is submitted only once.

        `counter` is the host that hands out the job's ids, if that is not the first of `machines`.
        """
        if versions and (earlier := _submitted(name, machines, versions)):
            return earlier
        runs = self.find(keys)
        parents = parents_to_wait_for(name, [parent for parent in keys if parent != name], runs)
        ports = self._free_ports(machines)
        first = max((int(run.id) for run in runs if run.name == name and run.id.isdigit()), default=0) + 1
        claim = f"""runs={layout.RUNS}/{name} id={first}; mkdir -p $runs || exit
until mkdir $runs/$id 2>/dev/null; do [ -d $runs/$id ] || exit; id=$((id + 1)); done; echo $id
{mark(name, versions[0], '"$id starting"') if versions else ""}"""
        run_id = _in_folder(counter or machines[0], claim).strip()
        arguments = shell.join([layout.script(name), run_id, str(min(ports)), *(f"{p.name}@{p.id}" for p in parents)])
        start = f"""{_DETACHED} bash {arguments} >>{layout.LOGS}/{name}-{run_id}.out 2>&1 &
for _ in $(seq 100); do [ -e {layout.RUNS}/{name}/{run_id}@launched ] || sleep 0.1; done
{note(name, run_id, "submitted", " ".join(machine.name for machine in machines))}"""
        try:
            side_by_side(machines, lambda machine: _in_folder(machine, f"mkdir -p {layout.LOGS} || exit\n{start}"))
        except GpuyardError:
            self.cancel(Run(name, run_id, "queued"), keys[name], _WITHDRAWN)
            raise
        if versions:
            _in_folder(machines[0], mark(name, versions[0], run_id))
        return run_id

    def _free_ports(self, machines: Sequence[Machine]) -> set[int]:
        """The port above each is free too, since the scripts of several nodes talk on that."""
        ports = random.sample(range(20000, 30000, 2), 8)
        probe = f"for port in {' '.join(map(str, ports))}; do for p in $port $((port + 1)); do "
        probe += "! (: </dev/tcp/127.0.0.1/$p) 2>/dev/null || echo $port; done; done"
        return set(ports) - {
            int(port) for said in side_by_side(machines, lambda m: _in_folder(m, probe)) for port in said.split()
        }

    def cancel(self, run: Run, key: str, why: str = "") -> None:
        """The run's scripts see the note. A container that has lost its script is stopped from here."""
        notes = f"{layout.RUNS}/{run.name}/{run.id}"
        script = f"""[ -e {notes}@launched ] || exit 0
{note(run.name, run.id, "cancelled", why)} || exit
read -r _ pid birth _ <{notes}@launched
[ "$(cut -d ' ' -f 22 "/proc/$pid/stat" 2>/dev/null)" = "$birth" ] && exit 0
"""

        def cancel(machine: Machine) -> str:
            return _in_folder(machine, script + machine.runtime.remove_run(f"{key}.{run.id}"), may_be_absent=True)

        on_those_that_answer(self._hosts.values(), cancel)


def _submitted(name: str, machines: Sequence[Machine], versions: Sequence[str]) -> str | None:
    """Returns the id of that version's run. A submission that was cut short counts if it reached every host."""
    run_id, _, stage = _in_folder(machines[0], marked(name, versions)).strip().partition(" ")
    if not run_id:
        return None
    notes = shell.quote(f"{layout.RUNS}/{name}/{run_id}")
    is_going_on = f"[ -e {notes}@launched ] && ! grep -qs {_WITHDRAWN} {notes}@cancelled"
    has_it = f"if {is_going_on} || grep -qs ' 0$' {notes}@ended; then echo yes; fi"
    return run_id if not stage or all(side_by_side(machines, lambda machine: _in_folder(machine, has_it))) else None


def _in_folder(machine: Machine, script: str, may_be_absent: bool = False) -> str:
    folder = machine.place.folder
    result = machine.place.ask(f"cd {shell.quote(folder)} || exit{' 0' * may_be_absent}\n{script}")
    if result.status:
        raise GpuyardError(f"{folder} on {machine.name} can't be written: {result.tail(2)}", "Check its free space.")
    return result.text
