"""What the commands do alike on the back ends that keep scripts and artifacts in a folder."""

from abc import abstractmethod

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.model import Identity, Job, Plan
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.storage import folder, inventory
from gpuyard.storage.files import Storage
from gpuyard.storage.place import Place


class FolderControl(JobControl):
    def __init__(self, cluster: Entry[Cluster], identity: Identity) -> None:
        super().__init__(cluster, identity)
        self.artifacts = Artifacts()

    @abstractmethod
    def places(self) -> dict[str, Place]:
        """The stack's folders, by the names that a user knows their machines by."""

    def behind(self, job: Job, other_fix: str = "") -> GpuyardError:
        sync = f"If only its code has changed, `gpuyard sync {job.name}` is enough."
        return super().behind(job, sync if job.spec.code else other_fix)

    def output_folder(self, job: Job, place: Place) -> str:
        if job.spec.output:
            return folder.find(place.transport, job.spec.output).path
        return f"{place.folder}/{layout.results(job.name)}"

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
