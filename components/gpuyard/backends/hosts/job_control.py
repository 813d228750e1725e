"""A stack's jobs on one cluster of hosts, as the commands use them."""

import secrets
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from gpuyard import shell
from gpuyard.backends.folder_control import FolderControl
from gpuyard.backends.hosts import format_1, placement, script
from gpuyard.backends.hosts.cluster import HostsCluster
from gpuyard.backends.hosts.host import Machine
from gpuyard.backends.hosts.hosts import Machines, attached, on_those_that_answer
from gpuyard.backends.hosts.run_state import PAUSED
from gpuyard.backends.hosts.runs import Runs
from gpuyard.backends.hosts.runtime import host_runtime
from gpuyard.backends.hosts.server_control import PodmanServer
from gpuyard.execution import in_container, layout
from gpuyard.execution.run import Run
from gpuyard.execution.tags import run_key
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import LogReader, Visit, Write
from gpuyard.plan.model import AnyWorkload, Identity, Job, Server
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.tunnel import tunnel
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage import results
from gpuyard.storage.log_files import FileLogReader, LogFiles
from gpuyard.storage.place import Place
from gpuyard.storage.results import Fetched


class HostsControl(FolderControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.hosts = Machines(cluster.spec.as_a(HostsCluster))
        self._runs = Runs(self.hosts)

    def _keys(self, *names: str) -> dict[str, str]:
        return {name: run_key(self.identity, name) for name in names}

    def runs_of(self, *names: str) -> list[Run]:
        found = self._runs.find(self._keys(*names))
        self.outage = self._runs.outage
        return found

    def places(self) -> dict[str, Place]:
        return {f"{self.cluster.name}/{machine.name}": machine.place for machine in self.hosts.values()}

    def server(self, server: Server) -> PodmanServer:
        return PodmanServer(server, self.hosts)

    def scripts(self, workload: AnyWorkload) -> list[tuple[Place, list[str]]]:
        found = self._scripts(workload)
        for elsewhere in placement.on_other_hosts(workload):
            with suppress(GpuyardError):
                ((place, texts),) = self._scripts(elsewhere)
                has_it = (
                    place.transport.run_short(f"ls {shell.quote(place.folder)}/{layout.script(workload.name)}").status
                    == 0
                )
                found += [(place, texts)] * has_it
        return found

    def _scripts(self, workload: AnyWorkload) -> list[tuple[Place, list[str]]]:
        values = (workload, self.artifacts.of(workload), self.hosts.facts_of(workload))
        return [
            (machine.place, [script.render(*values, rank).text, format_1.render(*values, rank)])
            for rank, machine in enumerate(self.hosts.of(workload))
        ]

    def confirm_current(self, job: Job) -> None:
        tests = [need.presence_test(job) for need in self.artifacts.of(job).all]

        def confirm(machine: Machine, place: Place, current: list[str]) -> None:
            show = f'GPUYARD_DIR={shell.quote(place.folder)} && cat "$GPUYARD_DIR/{layout.script(job.name)}"'
            there = place.ask(" && ".join([show, *tests]))
            if not there.text:
                raise GpuyardError(f"{job.subject} has no script on {machine.name}.", self.run_up)
            if there.text not in current:
                raise self.behind(job)
            if there.status:
                raise GpuyardError(
                    f"{job.subject} lacks its image, environment, code or secrets on {machine.name}.", self.run_up
                )

        side_by_side(zip(self.hosts.of(job), self._scripts(job), strict=True), lambda each: confirm(each[0], *each[1]))

    def submit(self, job: Job) -> str:
        others = placement.on_other_hosts(job)
        chosen = job if not others or self._is_free(job) else next(filter(self._can_take_over, others), job)
        keys = self._keys(job.name, *job.spec.after)
        return self._runs.submit(job.name, self.hosts.of(chosen), keys, counter=self.hosts.of(job)[0])

    def _is_free(self, job: Job) -> bool:
        return self.hosts.of(job)[0].is_free_for(job.name, job.request.gpus, self.hosts.facts_of(job)[0].gpus)

    def _can_take_over(self, job: Job) -> bool:
        with suppress(GpuyardError):
            self.confirm_current(job)
            return self._is_free(job)
        return False

    def _as_it_ran(self, job: Job, run: Run | None) -> Job:
        return next((each for each in placement.on_other_hosts(job) if run and each.spec.hosts == (run.node,)), job)

    def stop_notebook(self, run: Run) -> None:
        self._runs.cancel(run, run_key(self.identity, run.name), PAUSED)

    def notebook_address(self, run: Run) -> tuple[int, str] | None:
        place = self.hosts[str(run.node)].place
        file = shell.quote(f"{place.folder}/{layout.LIVE}/{run.name}.{run.id}/notebook")
        port, _, token = place.transport.run_short(f"cat {file}").text.strip().partition(" ")
        return (int(port), token) if token else None

    def cancel(self, run: Run) -> None:
        self._runs.cancel(run, run_key(self.identity, run.name))

    def log_reader(self, write: Write, point: int | None, tail: int | None) -> LogReader:
        places, _ = on_those_that_answer(self.hosts.values(), lambda machine: machine.place)

        def files(run: Run) -> list[LogFiles]:
            stem = f"{run.name}-{run.id}"
            patterns = f"{stem}.out {stem}_*.out" if point is None else f"{stem}_{point}.out"
            return [LogFiles(places[n].transport, places[n].folder, patterns, n) for n in self.hosts if n in places]

        return FileLogReader(files, write, tail)

    def visit(self, job: Job, visit: Visit, within: Run | None) -> int:
        if within:
            label, runtime = f"{run_key(self.identity, job.name)}.{within.id}", host_runtime(self.cluster.spec.kind)
            where, needs = self._as_it_ran(job, within), self.artifacts.of(job)
            return self.hosts.visit(where, visit, needs, lambda _, *rest: runtime.enter_run(label, *rest))
        self.confirm_current(job)
        machine = self.hosts.of(job)[0]
        alone = script.render(
            job, self.artifacts.of(job), self.hosts.facts_of(job), 0, in_container.visiting(visit.words)
        )
        path = shell.quote(f"{machine.place.folder}/.gpuyard/shell-{secrets.token_hex(6)}.sh")
        command = f"printf %s {shell.quote(alone.text)} >{path} && exec bash {path}" + " --tty" * visit.terminal
        return attached(machine, command, visit.terminal)

    def forwarded(self, run: Run, port: int, local_port: int) -> AbstractContextManager[int]:
        return tunnel(self.hosts[str(run.node)].transport, "127.0.0.1", port, local_port)

    def fetch(self, job: Job, target: Path) -> Fetched:
        """Hosts share no folder, so what the other nodes wrote goes to `node-<rank>`."""
        whole = Fetched()
        if placement.on_other_hosts(job):
            job = self._as_it_ran(job, next((run for run in reversed(self.runs_of(job.name)) if run.node), None))
        for rank, machine in enumerate(self.hosts.of(job)):
            source = self.output_folder(job, machine.place)
            part = results.fetch(machine.transport, source, target / f"node-{rank}" if rank else target)
            whole = Fetched(whole.files + part.files, whole.kept + part.kept, whole.skipped + part.skipped)
        return whole
