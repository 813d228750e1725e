"""A stack's jobs on one batch cluster, as the commands use them."""

import secrets
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property

from gpuyard import shell
from gpuyard.backends.batch import folder, layout, script
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.run_state import Run
from gpuyard.backends.batch.runs import Runs
from gpuyard.backends.schedulers import SCHEDULERS
from gpuyard.findings import GpuyardError
from gpuyard.plan.artifacts import Artifacts, run_key
from gpuyard.plan.model import Identity, Job
from gpuyard.remote.connect import connect
from gpuyard.remote.host import Host
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


class BatchControl:
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        self.cluster, self.identity = cluster, identity
        self.transport = connect(Host.of(cluster.spec))
        self.artifacts = Artifacts()
        self.run_up = f"Run `pulumi up -s {identity.stack}`."

    @cached_property
    def queue(self) -> Queue:
        path = folder.find(self.transport, self.cluster.spec.dir).path
        return Queue(self.transport, SCHEDULERS[self.cluster.spec.kind], path)

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.queue)

    def keys(self, names: Sequence[str]) -> dict[str, str]:
        return {name: run_key(self.identity, name, self.cluster.spec.dir) for name in names}

    def runs_of(self, *names: str) -> list[Run]:
        return self.runs.find(self.keys(names))

    def refreshed(self, run: Run) -> Run | None:
        found = next((now for now in self.runs_of(run.name) if now.id == run.id), None)
        return None if self.runs.outage and (found is None or found.state == "unknown") else found

    def read(self, path: str) -> str | None:
        """A file of the stack's folder."""
        result = self.transport.run(f"cat {shell.quote(f'{self.queue.folder}/{path}')}")
        return None if result.status else result.text

    def script_of(self, job: Job) -> str:
        return script.render(job, self.artifacts.of(job), self.queue.folder)

    def confirm_current(self, job: Job) -> None:
        there = self.read(layout.script(job.name))
        if there is None:
            raise GpuyardError(f"{job.subject} has no script on the cluster.", self.run_up)
        if there != self.script_of(job):
            fix = self.run_up + (
                f" If only its code has changed, `gpuyard sync {job.name}` is enough." if job.spec.code else ""
            )
            raise GpuyardError(
                f"The script of {job.subject} on the cluster is behind the stack file, or was edited.", fix
            )
        self.confirm_needs(job)

    def confirm_needs(self, job: Job) -> None:
        """Finding out that the image is missing shouldn't take a day in the queue."""
        needs = self.artifacts.of(job)
        paths = [shell.path(script.image_path(job, needs)), *(f'"$GPUYARD_DIR/{need.path}"' for need in needs.all)]
        lines = [f"GPUYARD_DIR={shell.quote(self.queue.folder)}"]
        lines += [f"ls {shell.path(path)} >/dev/null 2>&1" for path in self.cluster.spec.automount]
        lines += [f'for path in {" ".join(paths)}; do [ -e "$path" ] || echo "$path"; done']
        for missing in self.queue.ask("\n".join(lines)).text.splitlines():
            if missing.startswith(f"{self.queue.folder}/"):
                raise GpuyardError(f"{job.subject} needs {missing}, which is not on the cluster.", self.run_up)
            # Some sites mount their images only on compute nodes, so a missing folder proves nothing.
            if self.transport.run(f"[ -d {shell.quote(missing.rpartition('/')[0] or '/')} ]").status == 0:
                raise GpuyardError(
                    f"The image of {job.subject}, {missing}, is not on the cluster.", "Check its `image`."
                )

    def submit(self, job: Job) -> str:
        return self.runs.submit(job.name, self.keys(job.spec.after))

    def output_folder(self, job: Job) -> str:
        if job.spec.output:
            return folder.find(self.transport, job.spec.output).path
        return f"{self.queue.folder}/{layout.results(job.name)}"

    def notebook_address(self, run: Run) -> tuple[int, str] | None:
        """Its port and token, once it answers."""
        port, _, token = (self.read(f"{layout.LIVE}/{run.id}/notebook") or "").rstrip("\n").partition(" ")
        return (int(port), token) if token else None

    def run_in_image(self, job: Job, words: Sequence[str], within: Run | None, terminal: bool) -> int:
        """With no words, a shell. It gets an allocation of its own, unless it can join the run `within`."""
        self.confirm_needs(job)
        scheduler, needs = self.queue.scheduler, self.artifacts.of(job)
        path = shell.quote(f"{self.queue.folder}/{layout.LIVE}/shell-{secrets.token_hex(6)}.sh")
        start = scheduler.join(within.id, path, terminal) if within else None
        command = f"exec {shell.join(words)}" if words else 'exec "$(command -v bash || echo sh)"'
        alone = script.one_task(job, command, within_a_run=start is not None)
        if start is None:
            print(f"Asking {self.cluster.name} for an allocation like that of `{job.name}`.", file=sys.stderr)
            tag = script.tag_of(job, needs, run_key(self.identity, f"{job.name} shell"))
            start = scheduler.interactive(alone, path, tag, terminal)
        start = f"trap {shell.quote(f'rm -f {path} {path}.*')} EXIT\ntrap exit HUP TERM\n{start}"
        text = script.render(alone, needs, self.queue.folder, interactive=True)
        write = f"printf %s {shell.quote(text)} >{path} && printf %s {shell.quote(start)} >{path}.start"
        if (result := self.transport.run(f'mkdir -p "$(dirname {path})" && {write}')).status:
            raise GpuyardError(f"{self.queue.folder} can't be written: {result.tail()}", "Check your quota.")
        if terminal:
            return subprocess.call(self.transport.terminal_command(f"exec bash -l {path}.start"))
        return self.transport.run_attached(f". {path}.start")
