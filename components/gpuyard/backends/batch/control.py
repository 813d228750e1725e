"""A stack's jobs on one batch cluster, as the commands use them."""

import secrets
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import cast

from gpuyard import shell
from gpuyard.backends.batch import format_1, script
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.runs import Runs
from gpuyard.backends.folder_control import FolderControl
from gpuyard.execution import in_container, layout
from gpuyard.execution.needs import Needs
from gpuyard.execution.run import VISIT, Run
from gpuyard.execution.tags import run_key, tag_parts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import LogReader, Visit, Write
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.plan.model import AnyWorkload, Identity, ImageFile, Job
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.remote.tunnel import tunnel
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage import folder
from gpuyard.storage.log_files import FileLogReader, LogFiles
from gpuyard.storage.place import Place
from gpuyard.storage.results.listing import Source


class BatchControl(FolderControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.transport = connect(Host.of(dict(cluster.spec)))
        self.spec = cluster.spec.as_a(BatchCluster)

    @cached_property
    def queue(self) -> Queue:
        path = folder.find(self.transport, self.spec.dir).path
        return Queue(self.transport, path, scheduler_of(self.spec.kind))

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.queue, self.own)

    def keys(self, names: Sequence[str]) -> dict[str, str]:
        return {name: run_key(self.identity, name, self.spec.dir) for name in names}

    def runs_of(self, *names: str) -> list[Run]:
        found = self.runs.find(self.keys(names))
        self.outage, self.anothers = self.runs.outage, self.runs.anothers
        visitors = {self._visit_key(name): name for name in names}
        self.visits = [
            Run(name, entry.id, entry.state, VISIT, scheduler_ids=(entry.id,), member=entry.member)
            for entry in self.runs.live
            if (name := visitors.get("".join(tag_parts(entry.tag)[:1])))
        ]
        return found

    def _visit_key(self, name: str) -> str:
        return run_key(self.identity, f"{name} shell", self.spec.dir)

    def read(self, path: str) -> str | None:
        """Returns the text of a file in the stack's folder, or None if it can't be read."""
        result = self.transport.run(f"cat {shell.quote(f'{self.queue.folder}/{path}')}")
        return None if result.status else result.text

    def places(self) -> dict[str, Place]:
        return {self.cluster.name: self.queue}

    def scripts(self, workload: AnyWorkload) -> list[tuple[Place, Iterable[str]]]:
        def texts(job: Job) -> Iterator[str]:
            yield script.render(job, self.artifacts.of(job), self.queue.folder).text
            for artifacts in (self.artifacts, self.artifacts.of_format_1):
                yield format_1.render(job, artifacts.of(job), self.queue.folder)

        return [(self.queue, texts(cast(Job, workload)))]

    def confirm_current(self, job: Job) -> None:
        there = self.read(layout.script(job.name))
        if there is None:
            raise GpuyardError(f"{job.subject} has no script on the cluster.", self.run_up)
        if there not in self.scripts(job)[0][1]:
            raise self.behind(job)
        self.confirm_needs(job, self.needs_of(job, there))

    def confirm_needs(self, job: Job, needs: Needs) -> None:
        """Finding out that the image is missing shouldn't take a day in the queue."""
        lines = [f"GPUYARD_DIR={shell.quote(self.queue.folder)}", *self.spec.automount_lines()]
        lines += [f'{need.presence_test(job)} || echo "$GPUYARD_DIR/{need.path}"' for need in reversed(needs.all)]
        if isinstance(job.image, ImageFile):
            lines.append(f'image={shell.path(needs.image_location(job))}; [ -e "$image" ] || echo "$image"')
        for missing in self.queue.ask("\n".join(lines)).text.splitlines():
            if missing.startswith(f"{self.queue.folder}/"):
                raise GpuyardError(f"{job.subject} needs {missing}, which is not on the cluster.", self.run_up)
            # On the wrong host the image is missing too, and the wrong host is the cause to report.
            self.queue.confirm_present()
            # Some sites mount their images only on compute nodes, so a missing folder proves nothing.
            if self.transport.run(f"[ -d {shell.quote(missing.rpartition('/')[0] or '/')} ]").status == 0:
                raise GpuyardError(
                    f"The image of {job.subject}, {missing}, is not on the cluster.", "Check its `image`."
                )

    def submit(self, job: Job, token: str) -> str:
        if job.arguments and not self.queue.scheduler.takes_arguments:
            raise GpuyardError("This scheduler takes no arguments for a script.", "List them under the job's `args`.")
        return self.runs.submit(job.name, self.keys(job.spec.after), token, arguments=job.arguments)

    def settle(self, job: Job, token: str) -> str | None:
        return self.runs.settle(job.name, self.keys([job.name])[job.name], token)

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
        port, _, token = (self.read(f"{layout.LIVE}/{run.id}/notebook") or "").rstrip("\n").partition(" ")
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
            start = scheduler.interactive(alone, path, tag, terminal)
        # A trap of HUP would wait for the command. Without one this shell ends, and so the command is hung up too.
        start = f"trap {shell.quote(f'rm -f {path} {path}.*')} EXIT\n{start}"
        text = script.render(alone, needs, self.queue.folder, interactive=True).text
        write = f"printf %s {shell.quote(text)} >{path} && printf %s {shell.quote(start)} >{path}.start"
        if (result := self.transport.run(f'mkdir -p "$(dirname {path})" && {write}')).status:
            raise GpuyardError(f"{self.queue.folder} can't be written: {result.tail()}", "Check your quota.")
        if terminal:
            return subprocess.call(self.transport.terminal_command(f"exec bash -l {path}.start"))
        return self.transport.run_attached(f". {path}.start")
