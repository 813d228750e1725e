"""What the commands do alike on the back ends that keep scripts and artifacts in a folder."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import PurePosixPath

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.needs import Artifacts, Needs
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.model import Identity, Job, Plan
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage import folder, inventory
from gpuyard.storage.files import Storage
from gpuyard.storage.place import Place
from gpuyard.storage.results.listing import Source
from gpuyard.storage.run_notes import RunNotes


class FolderControl(JobControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.artifacts = Artifacts()
        self.own = RunNotes(str(identity), identity.fingerprint)
        self.anothers: set[str] = set()
        """The last listing found that another stack has used these names here."""

    @abstractmethod
    def places(self) -> dict[str, Place]:
        """The stack's folders, by the names that a user knows their machines by."""

    def behind(self, job: Job, other_fix: str = "") -> GpuyardError:
        sync = f"If only its code has changed, `gpuyard sync {job.name}` is enough."
        return super().behind(job, sync if job.spec.code else other_fix)

    def needs_of(self, job: Job, script: str) -> Needs:
        """A script of the first release may name the snapshot that it made of the same folder."""
        needs = self.artifacts.of(job)
        return self.artifacts.of_format_1.of(job) if needs.code and needs.code.id not in script else needs

    @abstractmethod
    def sources(self, job: Job, runs: Sequence[Run]) -> list[Source]: ...

    def results(self, job: Job, runs: Sequence[Run]) -> AbstractContextManager[list[Source]]:
        if job.name in self.anothers and not runs:
            cause = f"{job.subject} has no runs. The results of that name on the cluster are another stack's."
            raise GpuyardError(cause, f"Run `gpuyard submit {job.name}`.")
        return nullcontext(self.sources(job, runs))

    def sources_in(self, place: Place, job: Job, runs: Sequence[Run], sees_the_nodes_files: bool) -> list[Source]:
        """Returns the output folder, and then those in which the job works."""
        started = [run for run in runs if run.started]
        last = started[-1] if started else Run(job.name, runs[-1].id if runs else "", "unknown")
        known = {"GPUYARD_DIR": place.folder, "RUN_ID": last.id}
        if last.output:
            output = last.output
        elif job.spec.output:
            output = folder.expand(place.transport, job.spec.output, known)
        else:
            output = f"{place.folder}/{layout.results(job.name)}"
        found = [Source(place.transport, output)]
        since = min((run.started or 0 for run in started if run.code == last.code), default=0)
        if code := last.code or (self._code_of(place, job) if last.started else None):
            found.append(Source(place.transport, code, since=since))
        if job.spec.workdir and last.started and sees_the_nodes_files:
            with suppress(GpuyardError):
                known |= {"OUTPUT_DIR": output, "CODE_DIR": code or ""}
                workdir = folder.expand(place.transport, job.spec.workdir, known)
                if not any(PurePosixPath(workdir).is_relative_to(source.folder) for source in found):
                    skipped = (place.folder, output)
                    found.append(Source(place.transport, workdir, "", last.started, last.ended, skipped))
        return found

    def _code_of(self, place: Place, job: Job) -> str | None:
        """A run of the first release left no note of its code, which is likely to be the job's."""
        code = self.artifacts.of_format_1.of(job).code
        return f"{place.folder}/{code.path}" if code else None

    def clean(self, plan: Plan, cache: bool, dry_run: bool) -> tuple[list[str], list[str]]:
        # What the stack file asks for stays too, since an `up` may be making it just now.
        keep = {made.id for each in plan.workloads_of(self.cluster.name) for made in self.artifacts.of(each).all}
        removed, held = [], []
        for title, place in self.places().items():
            transport = place.transport
            found = inventory.unused(Storage(transport), place.folder, str(self.identity), keep, place.queue_entries)
            layers = shell.quote(f"{place.folder}/{layout.CACHE}")
            has_cache = cache and transport.run(f"[ -d {layers} ]").status == 0
            if not dry_run:
                inventory.discard(transport, place.folder, found.free)
                if has_cache and (result := transport.run(f"rm -rf {layers}")).status:
                    raise GpuyardError(f"The cache can't be removed: {result.tail()}", "Check your rights there.")
            removed += [f"{title}:{path}" for path in (*found.free.values(), *[layout.CACHE] * has_cache)]
            held += [f"{title}:{path}" for path in found.held.values()]
        return removed, held
