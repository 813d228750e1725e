"""A stack's jobs on one batch cluster, as the commands use them."""

import secrets
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import cast

from gpuyard import shell
from gpuyard.backends import folder_records
from gpuyard.backends.batch import format_1, script
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.backends.batch.extras import with_extras
from gpuyard.backends.batch.following import Follower
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.runs import Runs
from gpuyard.backends.batch.scout import LoginScout
from gpuyard.backends.folder_control import FolderControl
from gpuyard.backends.maker import Maker
from gpuyard.execution import in_container, layout
from gpuyard.execution.launch import Launch
from gpuyard.execution.needs import Needs
from gpuyard.execution.run import VISIT, Run
from gpuyard.execution.tags import run_key, tag_parts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import BehindError, Holder, LogReader, Visit, Write
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.model import AnyWorkload, Identity, ImageFile, Job, Plan
from gpuyard.provider.schema import Settings
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.tunnel import tunnel
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage import folder
from gpuyard.storage.fetching.listing import Source
from gpuyard.storage.log_files import FileLogReader, LogFiles
from gpuyard.storage.place import Place
from gpuyard.storage.records import RecordFolder


class BatchControl(FolderControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.transport = connect(Host.of(dict(cluster.spec)))
        self.spec = cluster.spec.as_a(BatchCluster)
        self._confirmed: dict[str, str] = {}

    @cached_property
    def queue(self) -> Queue:
        path = folder.find(self.transport, self.spec.dir, self.spec.roomier_dir, str(self.identity)).path
        return Queue(self.transport, path, scheduler_of(self.spec.kind))

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.queue, self.own)

    def holders(self, plan: Plan) -> list[Holder]:
        accounts = {self.spec.account, *(each.request.account for each in plan.workloads_of(self.cluster.name))}
        scheduler = self.queue.scheduler
        if (result := self.queue.ask(scheduler.holders_query(sorted(filter(None, accounts)), self.spec))).status:
            raise self.queue.silence(result)
        keys = {queue.name or key: key for key, queue in reversed(self.spec.queues.items())}
        found = scheduler.read_holders(result.text)
        return [replace(each, request=replace(each.request, queue=keys.get(str(each.request.queue)))) for each in found]

    def keys(self, names: Sequence[str]) -> dict[str, str]:
        return {name: run_key(self.identity, name, self.spec.dir) for name in names}

    def runs_of(self, *names: str) -> list[Run]:
        if "queue" not in vars(self):
            # It opens while the stack's folder is looked up.
            self.transport.start_a_login_shell()
        found = self.runs.find(self.keys(names))
        self.outage, self.anothers = self.runs.outage, self.runs.anothers
        visitors = {self._visit_key(name): name for name in names}
        self.visits = [
            Run(name, entry.id, entry.state, VISIT, scheduler_ids=(entry.id,), member=entry.member)
            for entry in self.runs.live
            if (name := visitors.get("".join(tag_parts(entry.tag)[:1])))
        ]
        return found

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self.runs, self.spec.poll_interval)

    def refreshed(self, run: Run) -> Run | None:
        return self._follower.refreshed(run, self.keys([run.name]))

    def _visit_key(self, name: str) -> str:
        return run_key(self.identity, f"{name} shell", self.spec.dir)

    def places(self) -> dict[str, Place]:
        return {self.cluster.name: self.queue}

    def scripts(self, workload: AnyWorkload) -> list[tuple[Place, Iterable[str]]]:
        def texts(job: Job) -> Iterator[str]:
            yield script.render(job, self.artifacts.of(job), self.queue.folder).text
            for artifacts in (self.artifacts, self.artifacts.of_format_1):
                yield format_1.render(job, artifacts.of(job), self.queue.folder)

        return [(self.queue, texts(cast(Job, workload)))]

    def confirm_current(self, job: Job, but_for_code: bool = False) -> None:
        self._confirmed[job.name], needs = self.current_script(job, self.queue, self.scripts(job)[0][1], but_for_code)
        self.confirm_needs(job, needs)

    def confirm_needs(self, job: Job, needs: Needs) -> None:
        """Finding out that the image is missing shouldn't take a day in the queue."""
        for need in reversed(self.missing(job, self.queue, needs)):
            cause = f"{job.subject} needs {self.queue.folder}/{need.path}, which is not on the cluster."
            raise BehindError(cause, self.run_up)
        if not isinstance(job.image, ImageFile):
            return
        lines = [*self.spec.automount_lines(), f'image={shell.path(job.image.path)}; [ -e "$image" ] || echo "$image"']
        needs_login = folder.needs_login_shell(" ".join([job.image.path, *self.spec.automount]))
        for missing in (self.queue.ask if needs_login else self.transport.run_short)(
            "\n".join(lines)
        ).text.splitlines():
            # On the wrong host the image is missing too, and the wrong host is the cause to report.
            self.queue.confirm_present()
            # Some sites mount their images only on compute nodes, so a missing folder proves nothing.
            if self.transport.run(f"[ -d {shell.quote(missing.rpartition('/')[0] or '/')} ]").status == 0:
                cause = f"The image of {job.subject}, {missing}, is not on the cluster."
                raise GpuyardError(cause, "Check its `image`.")

    def provide(self, job: Job, maker: Maker) -> None:
        self.provide_in(self.queue, Settings(kind=self.spec.kind, batch=self.spec.provider_keys()), job, maker)
        self.confirm_needs(job, Needs(None, None, None, None))

    def expect_a_submission(self, job: Job) -> None:
        self.transport.start_a_login_shell()
        if code := self.artifacts.of(job).code:
            self.snapshots_in(self.queue).expect(code.path)

    def scout(self, job: Job) -> LoginScout:
        return LoginScout(job, self.queue, self.artifacts.of(job))

    def submit(self, job: Job, launch: Launch) -> str:
        if launch.is_own or job.one_run.arguments:
            text = script.render(job, self.artifacts.of(job), self.queue.folder).text
        else:
            text = self._confirmed.get(job.name) or self.current_script(job, *self.scripts(job)[0], False)[0]
        self.keep_code(self.queue, job)
        return self.runs.submit(launch, text, self.keys(launch.after))

    def repeat(self, run: Run, launch: Launch, maker: Maker) -> str:
        text = folder_records.script_to_repeat(self.queue, run, launch.declaration)
        return self.runs.submit(launch, text, self.keys(launch.after))

    def settle(self, name: str, token: str) -> str | None:
        return self.runs.settle(name, self.keys([name])[name], token)

    def record_folders(self, runs: Sequence[Run]) -> AbstractContextManager[list[RecordFolder]]:
        return nullcontext([RecordFolder(self.transport, self.queue.folder)])

    def cancel(self, run: Run) -> None:
        self.runs.cancel(run, None if run.reason == VISIT else "cancelled")

    def stop_notebook(self, run: Run) -> None:
        self.runs.cancel(run, "paused")

    def log_reader(self, write: Write, point: int | None, tail: int | None) -> LogReader:
        def files(run: Run) -> list[LogFiles]:
            patterns = (self.queue.scheduler.log_pattern(run.name, job_id, point) for job_id in run.scheduler_ids)
            return [LogFiles(self.transport, self.queue.folder, " ".join(patterns))]

        return FileLogReader(files, write, tail)

    def forwarded(self, run: Run, port: int, local_port: int) -> AbstractContextManager[int]:
        return tunnel(self.transport, str(run.node), port, local_port)

    def sources(self, job: Job, runs: Sequence[Run]) -> list[Source]:
        return self.sources_in(self.queue, job, runs, sees_the_nodes_files=True)

    def notebook_address(self, run: Run) -> tuple[int, str] | None:
        port, _, token = (
            (folder_records.read(self.queue, f"{layout.LIVE}/{run.id}/notebook") or "").rstrip("\n").partition(" ")
        )
        return (int(port), token) if token else None

    def visit(self, job: Job, visit: Visit, within: Run | None) -> int:
        if visit.node != 0:
            raise GpuyardError("Under a scheduler, a command runs on the first node only.", "Leave out the option.")
        terminal = visit.terminal
        self.confirm_needs(job, self.artifacts.of(job))
        scheduler, needs = self.queue.scheduler, self.artifacts.of(job)
        path = shell.quote(f"{self.queue.folder}/{layout.LIVE}/shell-{secrets.token_hex(6)}.sh")
        start = scheduler.join(within.id, path, terminal, within.member) if within else None
        alone = script.one_task(job, in_container.visiting(visit.words), within_a_run=start is not None)
        if start is None:
            print(f"Asking {self.cluster.name} for an allocation like that of `{job.name}`.", file=sys.stderr)
            tag = needs.tag(self._visit_key(job.name))
            start = scheduler.interactive(with_extras(alone), path, tag, terminal)
        # A trap of HUP would wait for the command. Without one this shell ends, and so the command is hung up too.
        start = f"{shell.BECOME_A_LOGIN_SHELL}\ntrap {shell.quote(f'rm -f {path} {path}.*')} EXIT\n{start}"
        text = script.render(alone, needs, self.queue.folder, interactive=True).text
        write = f"printf %s {shell.quote(text)} >{path} && printf %s {shell.quote(start)} >{path}.start"
        if (result := self.transport.run(f'mkdir -p "$(dirname {path})" && {write}')).status:
            raise GpuyardError(f"{self.queue.folder} can't be written: {result.tail()}", "Check your quota.")
        if terminal:
            return subprocess.call(self.transport.terminal_command(f"exec bash {path}.start"))
        return self.transport.run_attached(f". {path}.start")
