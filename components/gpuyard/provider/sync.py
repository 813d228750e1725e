"""Doing what `up` would do for a change of code alone. The next refresh finds it done."""

import re
from collections.abc import Callable

from gpuyard.backends import layout
from gpuyard.backends.batch.control import BatchControl
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Job
from gpuyard.provider.code import Code
from gpuyard.provider.file import File
from gpuyard.provider.lifecycle import Call, Cluster
from gpuyard.provider.schema import CodeInputs, FileInputs, FileState, Settings, State


def sync_code(control: BatchControl, job: Job, warn: Callable[[str], None]) -> int | None:
    """Returns how many files were sent, or None if there was nothing to do."""
    code, path, wanted = control.artifacts.of(job).code, layout.script(job.name), control.script_of(job)
    assert code
    cluster = Cluster(Settings(), control.transport)
    listing = cluster.storage.listing(control.queue.folder)
    if path not in listing.contents or listing.owners[path].stack != str(job.identity):
        raise GpuyardError(f"{job.subject} has no script on the cluster.", control.run_up)
    there = listing.contents[path].text
    former = re.search(r'(?m)^export CODE_DIR=.*-([0-9a-f]{12})"$', there)
    if not former or there.replace(former[1], code.id) != wanted:
        raise GpuyardError(f"More than the code of {job.subject} has changed.", control.run_up)
    call = Call(cluster, path, progress=lambda _: None, warn=warn)
    place = {"host": control.transport.address, "folder": control.queue.folder, "stack": str(job.identity)}
    snapshot = CodeInputs.model_validate(place | {"path": code.path, "artifact": code.id, "source": code.name})
    if there == wanted and Code(call).is_intact(snapshot, State()):
        return None
    sent = Code(call).send(snapshot, job.root)
    script = FileInputs.model_validate(place | {"path": path, "content": wanted})
    File(call).update(script, script, FileState(instance=listing.owners[path].instance))
    return sent
