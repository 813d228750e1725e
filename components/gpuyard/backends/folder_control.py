"""What the commands do alike on the back ends that keep scripts and artifacts in a folder."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.backends import folder_records
from gpuyard.backends.maker import KnownFolder, Maker
from gpuyard.execution import layout
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.in_container import secrets_file
from gpuyard.execution.needs import Artifacts, Needs
from gpuyard.execution.run import LIVE_STATES, Run
from gpuyard.execution.settings import with_code
from gpuyard.execution.tags import tag_parts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.artifact import Artifact
from gpuyard.interfaces.control import BehindError, JobControl, KeptCode
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.plan.model import AnyWorkload, Identity, Job, Plan
from gpuyard.provider.schema import Settings
from gpuyard.remote.threads import side_by_side
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage import folder, inventory
from gpuyard.storage.fetching.listing import Source
from gpuyard.storage.files import Storage
from gpuyard.storage.place import Place
from gpuyard.storage.records import Declarations
from gpuyard.storage.run_notes import RunNotes
from gpuyard.storage.snapshots import Snapshots

if TYPE_CHECKING:
    from gpuyard.storage.data.store import Store


class FolderControl(JobControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.artifacts = Artifacts()
        self.own = RunNotes(str(identity), identity.fingerprint)
        self._snapshots: dict[object, Snapshots] = {}
        self.anothers: set[str] = set()
        """The last listing found that another stack has used these names here."""

    @abstractmethod
    def places(self) -> dict[str, Place]:
        """The stack's folders, by the names that a user knows their machines by."""

    def behind(self, job: Job, other_fix: str = "") -> GpuyardError:
        sync = f"If only its code has changed, `gpuyard sync {job.name}` is enough."
        return super().behind(job, sync if job.spec.code else other_fix)

    def current_script(self, job: Job, place: Place, current: Iterable[str], but_for_code: bool) -> tuple[str, Needs]:
        """Returns the job's script there with what it needs, and raises unless it is among the `current`."""
        there, needs = folder_records.read(place, layout.script(job.name)), self.artifacts.of(job)
        if there is None:
            raise BehindError(f"{job.subject} has no script on {place.transport.address}.", self.run_up)
        is_compared = with_code(there, needs.code) if but_for_code and needs.code else there
        if is_compared not in current:
            raise self.behind(job)
        # A script of the first release may name the snapshot that it made of the same folder.
        needs = self.artifacts.of_format_1.of(job) if needs.code and needs.code.id not in is_compared else needs
        return there, replace(needs, code=None) if but_for_code else needs

    def missing(self, job: Job, place: Place, needs: Needs) -> list[Artifact]:
        tests = [f"{need.presence_test(job)} || echo {need.id}" for need in needs.all]
        script = "\n".join([f"GPUYARD_DIR={shell.quote(place.folder)}", *tests])
        # Only a runtime's own store has to be asked from a login shell.
        ask = place.ask if needs.image and not job.cluster.spec.runs_sifs else place.transport.run_short
        absent = ask(script).text.split() if tests else []
        return [need for need in needs.all if need.id in absent]

    def provide_in(self, place: Place, settings: Settings, job: Job, maker: Maker) -> None:
        needs = replace(self.artifacts.of(job), code=None)
        folder.make(place.transport, place.folder)
        for need in self.missing(job, place, replace(needs, secrets=None)):
            maker.say(f"Making {need.path} on {place.transport.address}.")
            token, own = need.resource(job, KnownFolder(maker, self.artifacts, place.folder))
            where = {"host": place.transport.address, "folder": place.folder, "stack": str(self.identity)}
            maker.make(token, where | {"path": need.path, "artifact": need.id} | own, settings, place.transport)
        if needs.secrets and job.one_run.secrets_suffix:
            claim = shell.join(["claim", needs.secrets.id, str(self.identity), needs.secrets.path])
            write = f"printf %s {shell.quote(secrets_file(maker.secrets_of(job)))} >{shell.quote(needs.secrets.path)}"
            if (
                result := Storage(place.transport).call(
                    f"cd {shell.quote(place.folder)} && {claim} && umask 077 && {write}"
                )
            ).status:
                raise GpuyardError(f"The run's secrets can't be written: {result.tail()}", "Check your quota.")

    def places_of(self, workload: AnyWorkload) -> dict[str, Place]:
        return self.places()

    def _store_in(self, place: Place) -> "Store":
        from gpuyard.storage.data.store import Store

        return Store.of(place.transport, place.folder, str(self.identity), self.cluster.spec.data_dir)

    def data_stores(self, workload: AnyWorkload) -> "AbstractContextManager[dict[str, Store]]":
        return nullcontext({title: self._store_in(place) for title, place in self.places_of(workload).items()})

    def data_versions(self, job: Job) -> dict[str, str]:
        place, links = next(iter(self.places_of(job).values())), zip(job.data, self.artifacts.data(job), strict=True)
        return {data.name: folder_records.read(place, f"{link.path}/version") or "" for data, link in links}

    def _clean_data(self, place: Place, gone: Collection[str], dry_run: bool) -> list[str]:
        """A link is in use while it has a record, or while a live run names it, as a repeated one does with none."""
        links = shell.quote(f"{place.folder}/{layout.DATA_LINKS}")
        if place.transport.run_short(f"[ -d {links} ]").status or (entries := place.queue_entries()) is None:
            return []
        recorded = Storage(place.transport).call(f"cd {shell.quote(place.folder)} && ls .gpuyard/made").text.split()
        live = {part for entry in entries if entry.state in LIVE_STATES for part in tag_parts(entry.tag)}
        return self._store_in(place).clean(({*recorded} - {*gone}) | live, dry_run)

    def keep_code(self, place: Place, job: Job) -> None:
        if code := self.artifacts.of(job).code:
            self.snapshots_in(place).keep(self.artifacts.tree(job), code.path)

    def snapshots_in(self, place: Place) -> Snapshots:
        new = Snapshots(Storage(place.transport), place.folder, runtime_of(self.cluster.spec).jobs_are_root)
        return self._snapshots.setdefault((place.transport, place.folder), new)

    def declarations(self, name: str | None = None, run_id: str | None = None) -> Declarations:
        with self.record_folders(()) as folders:
            found = side_by_side(folders, lambda each: each.declarations(str(self.identity), name, run_id))
        return {key: made for each in found for key, made in each.items()}

    def kept_code(self, run: Run, made: Declaration) -> KeptCode | None:
        return next(filter(None, (folder_records.kept_code(place, made) for place in self.places().values())), None)

    def forget_code(self, dry_run: bool) -> list[str]:
        made, places = self.declarations().values(), self.places().items()
        return [
            f"{title}:{path}" for title, place in places for path in folder_records.forget_code(place, made, dry_run)
        ]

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
            is_its_own = code.startswith(f"{place.folder}/{layout.WORK}/")
            found.append(Source(place.transport, code, since=0 if is_its_own else since))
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
            paths = [path for path in found.free.values() if not path.startswith(layout.DATA_LINKS)]
            paths += [*[layout.CACHE] * has_cache, *self._clean_data(place, found.free, dry_run)]
            removed += [f"{title}:{path}" for path in paths]
            held += [f"{title}:{path}" for path in found.held.values()]
        return removed, held
