"""What `gpuyard clean` does on each kind of cluster."""

from gpuyard import shell
from gpuyard.backends.batch.control import BatchControl
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.hosts.host import Place
from gpuyard.backends.hosts.job_control import PodmanJobs
from gpuyard.backends.kubernetes.job_control import KubernetesJobs
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.artifacts import Artifacts
from gpuyard.plan.model import Plan
from gpuyard.storage import inventory
from gpuyard.storage.files import Storage


def clean_cluster(control: JobControl, plan: Plan, cache: bool, dry_run: bool) -> tuple[list[str], list[str]]:
    """What was removed, and what a live run holds."""
    name, artifacts = control.cluster.name, Artifacts()
    places: dict[str, Queue | Place]
    if isinstance(control, BatchControl):
        places = {name: control.queue}
    elif isinstance(control, PodmanJobs):
        places = {f"{name}/{host.name}": host.place for host in control.hosts.values()}
    else:
        assert isinstance(control, KubernetesJobs)
        return control.clean(plan, dry_run)
    # What the stack file asks for stays too: an `up` may be making it just now.
    keep = {
        made.id for workload in plan.workloads if workload.cluster.name == name for made in artifacts.of(workload).all
    }
    removed, held = [], []
    for title, place in places.items():
        found = inventory.unused(Storage(place.transport), place.folder, str(plan.identity), keep, place.sightings)
        layers = shell.quote(f"{place.folder}/{layout.CACHE}")
        has_cache = cache and place.transport.run(f"[ -d {layers} ]").status == 0
        if not dry_run:
            inventory.discard(place.transport, place.folder, found.free)
            if has_cache and (result := place.transport.run(f"rm -rf {layers}")).status:
                raise GpuyardError(f"The cache can't be removed: {result.tail()}", "Check your rights there.")
        removed += [f"{title}:{path}" for path in (*found.free.values(), *[layout.CACHE] * has_cache)]
        held += [f"{title}:{path}" for path in found.held.values()]
    return removed, held
