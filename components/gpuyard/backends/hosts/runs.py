"""The runs of a stack's jobs on its hosts: finding, starting and cancelling them."""

import random
import re
from collections.abc import Mapping, Sequence

from gpuyard import shell
from gpuyard.backends.hosts.host import LIVE_SCRIPTS, Machine
from gpuyard.backends.hosts.hosts import Machines, on_those_that_answer
from gpuyard.backends.hosts.run_state import NodeNotes, decide
from gpuyard.execution import layout
from gpuyard.execution.launch import Launch
from gpuyard.execution.notes import Notes, mark, marked, note, oldest_first
from gpuyard.execution.run import VISIT, Run
from gpuyard.execution.script import call
from gpuyard.findings import GpuyardError
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.transport import UnreachableError
from gpuyard.storage.records import write_script
from gpuyard.storage.run_notes import RunNotes

# A scope of its own outlives the login's, where systemd would end that.
_DETACHED = "scope='systemd-run --user --scope --quiet'; $scope true 2>/dev/null || scope=\nsetsid $scope"
# Tells a run whose submission failed from one that the user cancelled, which must not be started again.
_WITHDRAWN = "withdrawn"


class Runs:
    def __init__(self, hosts: Machines, own: RunNotes) -> None:
        self._hosts, self._own = hosts, own
        self.outage: GpuyardError | None = None
        self.visits: list[Run] = []
        self.anothers: set[str] = set()

    def find(self, keys: Mapping[str, str]) -> list[Run]:
        """Lists the runs of the jobs with these names and run keys, oldest first."""

        def ask(machine: Machine) -> str:
            # What is live comes first: a run that ends in between has then left its note.
            scripts = f"(cd {shell.quote(machine.place.folder)}/{layout.RUNS} 2>/dev/null || exit\n{LIVE_SCRIPTS})"
            notes = self._own.query(machine.place.folder, keys)
            return machine.place.ask(f"{machine.runtime.list_running}\n{scripts}\n{notes}").text

        answers, self.outage = on_those_that_answer(self._hosts.values(), ask)
        names, self.visits, self.anothers = {key: name for name, key in keys.items()}, [], set()
        nodes: dict[tuple[str, str], list[NodeNotes]] = {}
        for host in (host for host in self._hosts if host in answers):
            found = self._own.read(answers[host], keys, f"{self._hosts[host].place.folder} on {host}")
            self.anothers |= found.anothers
            live = set(re.findall(r"(?m)^live ([^/\s]+)/(\S+)", answers[host]))
            for key, run_id in re.findall(r"(?m)^running (\w+)\.(\S+)", answers[host]):
                if key in names and run_id.startswith("shell-"):
                    self.visits.append(Run(names[key], run_id, "running", VISIT, node=host))
                elif key in names:
                    # Its container still says whose it is when its notes are gone.
                    found.notes.setdefault((names[key], run_id), Notes(run_id))
                    live.add((names[key], run_id))
            for run, notes in found.notes.items():
                nodes.setdefault(run, []).append(NodeNotes(host, notes, run in live and not notes.of("ended")))
        order = oldest_first(found[0].notes for found in nodes.values())
        ordered = sorted(nodes.items(), key=lambda item: order(item[1][0].notes))
        return [decide(name, found, self.outage is None) for (name, _), found in ordered]

    def submit(
        self,
        launch: Launch,
        machines: Sequence[Machine],
        scripts: Sequence[str],
        keys: Mapping[str, str],
        versions: Sequence[str] = (),
        counter: Machine | None = None,
    ) -> str:
        """`keys` has the run keys of the job and of its `after`. A job with `versions` is submitted only once.

        `counter` is the host that hands out the job's ids, if that is not the first of `machines`.
        """
        name, token, hosts = launch.name, launch.token, [machine.name for machine in machines]
        if versions and (earlier := _submitted(name, machines, versions)):
            return earlier
        runs = self.find(keys)
        parents, ports = launch.parents_among(runs), self._free_ports(machines)
        first = max((int(run.id) for run in runs if run.name == name and run.id.isdigit()), default=0) + 1
        # A record and results outlast a purge of the notes.
        claim = f"""runs={layout.RUNS}/{name} id={first}; mkdir -p $runs || exit
is_used() {{ [ -e {layout.record(name, "$id")}.json ] || [ -e {layout.results(name)}@$id ]; }}
until ! is_used && mkdir $runs/$id 2>/dev/null; do is_used || [ -d $runs/$id ] || exit; id=$((id + 1)); done; echo $id
{mark(name, versions[0], '"$id starting"') if versions else ""}"""
        run_id = _in_folder(counter or machines[0], claim).strip()
        record, waits = layout.record(name, run_id), (f"{run.name}@{run.id}" for run in parents if run.is_live)
        arguments = shell.join([f"{record}.sh", run_id, str(min(ports)), *waits])

        def start(machine: Machine, script: str) -> None:
            signed = launch.script(script, parents, machines[0].place.folder)
            files = write_script(record, {"sh": signed, "json": f"{launch.record(parents, hosts)}\n"})
            _in_folder(
                machine,
                f"""{call("submit_once", "gpuyard_begin_submission", f"{layout.RUNS}/{name}", f".{token}")}
mkdir -p {layout.LOGS} && {files} || exit
{_DETACHED} bash {arguments} >>{layout.LOGS}/{name}-{run_id}.out 2>&1 &
for _ in $(seq 500); do [ -e {layout.RUNS}/{name}/{run_id}@launched ] || sleep 0.02; done
{note(name, run_id, "submitted", " ".join(hosts), self._own.stack, token)}""",
            )

        try:
            side_by_side(zip(machines, scripts, strict=True), lambda each: start(*each))
        except GpuyardError as error:
            # On a single host that has gone silent the run may have started, and then `settle` finds it.
            if versions or machines[1:] or not isinstance(error, UnreachableError):
                self.cancel(Run(name, run_id, "queued", token=token), keys[name], _WITHDRAWN)
            raise
        if versions:
            _in_folder(machines[0], mark(name, versions[0], run_id))
        return run_id

    def settle(self, name: str, key: str, token: str) -> str | None:
        """A run that reached only some of its hosts is taken back."""
        waiting = call("submit_once", "gpuyard_await_submission", f"{layout.RUNS}/{name}", f".{token}")
        _, silence = on_those_that_answer(self._hosts.values(), lambda m: _in_folder(m, waiting, may_be_absent=True))
        run = next((run for run in self.find({name: key}) if run.token == token), None)
        if run is None and (outage := silence or self.outage):
            raise outage
        if run is None:
            return None
        notes = f"{layout.RUNS}/{name}/{run.id}"
        ask = f"grep -qs {_WITHDRAWN} {notes}@cancelled || cut -d ' ' -f 2- {notes}@submitted 2>/dev/null || true"
        said, _ = on_those_that_answer(self._hosts.values(), lambda m: _in_folder(m, ask, may_be_absent=True).split())
        expected = next(filter(None, said.values()), [])
        if expected and all(said.get(host, True) for host in expected):
            return run.id
        self.cancel(run, key, _WITHDRAWN)
        return None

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
        notes, label = f"{layout.RUNS}/{run.name}/{run.id}", f"{key}.{run.id}"
        noted = note(run.name, run.id, "cancelled", why, self._own.stack, run.token) if run.reason != VISIT else ":"

        def cancel(machine: Machine) -> None:
            # The folder may have been removed under a run, whose container is then all that is known of it.
            result = machine.place.ask(f"""folder={shell.quote(machine.place.folder)}
[ -e "$folder/{notes}@launched" ] || ({machine.runtime.list_running}) | grep -qxF 'running {label}' || exit 0
mkdir -p "$folder" && cd "$folder" && {noted} || exit
{{ read -r _ pid birth _ <{notes}@launched; }} 2>/dev/null &&
    [ "$(cut -d ' ' -f 22 "/proc/$pid/stat" 2>/dev/null)" = "$birth" ] && exit 0
{machine.runtime.remove_run(label)}""")
            if result.status:
                raise GpuyardError(f"{run.name}@{run.id} can't be cancelled: {result.tail(2)}", "Check the free space.")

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
