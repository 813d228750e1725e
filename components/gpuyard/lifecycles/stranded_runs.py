"""The live runs of a job whose script is removed. They go on, and the commands no longer know their name."""

import threading
from weakref import WeakKeyDictionary

from gpuyard import shell
from gpuyard.backends.batch.queue import Queue
from gpuyard.execution import layout
from gpuyard.execution.run import LIVE_STATES
from gpuyard.execution.tags import tag_parts
from gpuyard.interfaces.scheduler import Sighting
from gpuyard.provider.schema import FileInputs
from gpuyard.storage.connection import Cluster

# The queue is read once, however many scripts go.
_seen: WeakKeyDictionary[Cluster, dict[str, list[Sighting]]] = WeakKeyDictionary()
_lock = threading.Lock()


def warning(cluster: Cluster, script: FileInputs) -> str | None:
    place, key = cluster.place(script.folder), tag_parts(script.content)[:1]
    with _lock:
        by_folder = _seen.setdefault(cluster, {})
        if script.folder not in by_folder:
            by_folder[script.folder] = place.sightings() or []
    live = [s for s in by_folder[script.folder] if s.id and s.state in LIVE_STATES and tag_parts(s.tag)[:1] == key]
    if not key or not (ids := list(dict.fromkeys(seen.id for seen in live))):
        return None
    if isinstance(place, Queue):
        end = f"{'qdel' if cluster.settings.kind == 'pbs' else 'scancel'} {shell.join(ids)}"
    else:
        end = shell.join(["touch", *(f"{script.folder}/{layout.RUNS}/{run}@cancelled" for run in ids)])
    return (
        f"{script.folder}/{script.path} is gone, but what was submitted from it goes on: {', '.join(ids)}. "
        f"`gpuyard status` no longer shows that. Logs go to {script.folder}/{layout.LOGS}.\n"
        f"  fix: To end it, run on {script.host}: {end}"
    )
