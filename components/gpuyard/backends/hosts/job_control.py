"""A stack's jobs on one cluster of hosts, as the commands use them."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, replace

from gpuyard import shell
from gpuyard.backends import folder_records
from gpuyard.backends.folder_control import FolderControl
from gpuyard.backends.hosts import format_1, placement, script
from gpuyard.backends.hosts.cluster import HostsCluster
from gpuyard.backends.hosts.holders import others_on
from gpuyard.backends.hosts.host import Machine
from gpuyard.backends.hosts.hosts import Machines, attached, on_those_that_answer
from gpuyard.backends.hosts.run_state import PAUSED
from gpuyard.backends.hosts.runs import Runs
from gpuyard.backends.hosts.runtime import host_runtime
from gpuyard.backends.hosts.scout import HostScout
from gpuyard.backends.hosts.server_control import PodmanServer
from gpuyard.backends.maker import Maker
from gpuyard.execution import in_container, layout
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import Run
from gpuyard.execution.tags import owner_mark, run_key
from gpuyard.findings import GpuyardError, counted
from gpuyard.interfaces.control import BehindError, Holder, LogReader, Visit, Write
from gpuyard.plan.model import AnyWorkload, Identity, Job, Plan, Server
from gpuyard.provider.schema import Settings
from gpuyard.remote.threads import side_by_side
from gpuyard.remote.tunnel import tunnel
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage.fetching.listing import Source
from gpuyard.storage.log_files import FileLogReader, LogFiles
from gpuyard.storage.place import Place
from gpuyard.storage.records import RecordFolder


class HostsControl(FolderControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.hosts = Machines(cluster.spec.as_a(HostsCluster))
        self._runs = Runs(self.hosts, self.own)
        self._confirmed: dict[tuple[str, str], str] = {}

    def _keys(self, *names: str) -> dict[str, str]:
        return {name: run_key(self.identity, name) for name in names}

    def runs_of(self, *names: str) -> list[Run]:
        found = self._runs.find(self._keys(*names))
        self.outage, self.visits, self.anothers = self._runs.outage, self._runs.visits, self._runs.anothers
        return found

    def holders(self, plan: Plan) -> list[Holder]:
        here, found = {each.name: each for each in plan.workloads_of(self.cluster.name)}, []
        runs = self.runs_of(*(job.name for job in plan.jobs if job.cluster.name == self.cluster.name))
        for run in (run for run in (*runs, *self.visits) if run.is_live):
            request, age = here[run.name].request, run.started and int(time.time()) - run.started
            request = request if run.gpus is None else replace(request, gpus=run.gpus // request.nodes)
            found.append(Holder(str(self.identity), f"{run.name}@{run.id}", run.state, request, age, where=run.node))
        for server in (each for each in plan.servers if each.cluster.name == self.cluster.name):
            if (state := self.server(server).state()) and state.is_live:
                age = state.started and int(time.time()) - state.started
                found.append(
                    Holder(str(self.identity), server.name, state.state, server.request, age, where=state.node)
                )
        others, outage = on_those_that_answer(
            self.hosts.values(), lambda each: others_on(each, owner_mark(self.identity))
        )
        self.outage = self.outage or outage
        return [*found, *(each for on_one in others.values() for each in on_one)]

    def places(self) -> dict[str, Place]:
        return {f"{self.cluster.name}/{machine.name}": machine.place for machine in self.hosts.values()}

    def server(self, server: Server) -> PodmanServer:
        return PodmanServer(server, self.hosts)

    def scripts(self, workload: AnyWorkload) -> list[tuple[Place, Iterable[str]]]:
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

    def _scripts(self, workload: AnyWorkload) -> list[tuple[Place, Iterable[str]]]:
        facts = self.hosts.facts_of(workload)

        def texts(rank: int) -> Iterator[str]:
            yield script.render(workload, self.artifacts.of(workload), facts, rank).text
            for artifacts in (self.artifacts, self.artifacts.of_format_1):
                yield format_1.render(workload, artifacts.of(workload), facts, rank)

        return [(machine.place, texts(rank)) for rank, machine in enumerate(self.hosts.of(workload))]

    def confirm_current(self, job: Job, but_for_code: bool = False) -> None:
        def confirm(machine: Machine, place: Place, current: Iterable[str]) -> None:
            self._confirmed[job.name, machine.name], needs = self.current_script(job, place, current, but_for_code)
            if self.missing(job, place, needs):
                cause = f"{job.subject} lacks its image, environment, code or secrets on {machine.name}."
                raise BehindError(cause, self.run_up)

        side_by_side(zip(self.hosts.of(job), self._scripts(job), strict=True), lambda each: confirm(each[0], *each[1]))

    def gpus_at_hand(self, job: Job) -> int:
        return min(len(facts.gpus) for facts in self.hosts.facts_of(job))

    def provide(self, job: Job, maker: Maker) -> None:
        if job.request.gpus > (present := self.gpus_at_hand(job)):
            cause = f"{job.subject} asks for {counted(job.request.gpus, 'GPU')}, and its host has {present}."
            raise GpuyardError(cause, f"Add `--set gpus={present}`.")
        for machine in self.hosts.of(job):
            self.provide_in(
                machine.place, Settings(kind=self.cluster.spec.kind, login=asdict(machine.host)), job, maker
            )

    def places_of(self, workload: AnyWorkload) -> dict[str, Place]:
        return {machine.name: machine.place for machine in self.hosts.of(workload)}

    def scout(self, job: Job) -> HostScout:
        return HostScout(job, self.hosts, self.artifacts.of(job))

    def submit(self, job: Job, launch: Launch) -> str:
        counter, chosen = self.hosts.of(job)[0], self._placed(job, launch)
        machines = self.hosts.of(chosen)
        if launch.is_own:
            scripts = [next(iter(texts)) for _, texts in self._scripts(chosen)]
        else:
            if (job.name, machines[0].name) not in self._confirmed:
                self.confirm_current(chosen)
            scripts = [self._confirmed[job.name, machine.name] for machine in machines]
        side_by_side(machines, lambda machine: self.keep_code(machine.place, job))
        return self._runs.submit(launch, machines, scripts, self._keys(job.name, *launch.after), counter=counter)

    def repeat(self, run: Run, launch: Launch, maker: Maker) -> str:
        if gone := [host for host in launch.declaration.hosts if host not in self.hosts]:
            raise GpuyardError(f"{run.name}@{run.id} ran on {gone[0]}, which the cluster no longer has.", "Use `run`.")
        machines = [self.hosts[host] for host in launch.declaration.hosts]
        scripts = [folder_records.script_to_repeat(machine.place, run, launch.declaration) for machine in machines]
        return self._runs.submit(launch, machines, scripts, self._keys(run.name, *launch.after))

    def settle(self, name: str, token: str) -> str | None:
        return self._runs.settle(name, run_key(self.identity, name), token)

    def record_folders(self, runs: Sequence[Run]) -> AbstractContextManager[list[RecordFolder]]:
        places, _ = on_those_that_answer(self.hosts.values(), lambda machine: machine.place)
        return nullcontext([RecordFolder(place.transport, place.folder, name) for name, place in places.items()])

    def _placed(self, job: Job, launch: Launch) -> Job:
        """Returns the job on its first host that is free, or on the one that has the results which it goes on with."""
        if launch.resumes:
            return self._as_it_ran(job, launch.resumes)
        others = placement.on_other_hosts(job)
        if not others or self._is_free(job, launch):
            return job
        return next((other for other in others if self._can_take_over(other, launch)), job)

    def _is_free(self, job: Job, launch: Launch) -> bool:
        name = None if launch.is_own else job.name
        return self.hosts.of(job)[0].is_free_for(name, job.request.gpus, self.hosts.facts_of(job)[0].gpus)

    def _can_take_over(self, job: Job, launch: Launch) -> bool:
        with suppress(GpuyardError):
            if not launch.is_own:
                self.confirm_current(job)
            place, needs = self.hosts.of(job)[0].place, replace(self.artifacts.of(job), code=None)
            # `up` gives the script only to a host that has a folder of its own.
            is_ready = folder_records.read(place, layout.script(job.name)) and not self.missing(job, place, needs)
            return bool(is_ready) and self._is_free(job, launch)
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

    def sources(self, job: Job, runs: Sequence[Run]) -> list[Source]:
        """Hosts share no folder, so what the other nodes wrote goes to `node-<rank>`."""
        job = self._as_it_ran(job, next((run for run in reversed(runs) if run.node), None))
        first, *others = self.hosts.of(job)
        found = self.sources_in(first.place, job, runs, sees_the_nodes_files=job.image is None)
        for rank, machine in enumerate(others, 1):
            # The notes have the first node's folders, and each host may have a `dir` of its own.
            for source in found[:]:
                if not source.prefix:
                    there = source.folder.replace(first.place.folder, machine.place.folder, 1)
                    found.append(replace(source, transport=machine.transport, folder=there, prefix=f"node-{rank}/"))
        return found
