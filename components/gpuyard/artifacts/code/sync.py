"""Doing what `up` would do for a change of code alone. The next refresh finds it done."""

from collections.abc import Callable, Iterable

from gpuyard.artifacts.code.live import LiveCode
from gpuyard.artifacts.code.snapshot import Snapshot
from gpuyard.execution import layout
from gpuyard.execution.needs import Artifacts
from gpuyard.execution.settings import with_code
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.interfaces.lifecycle import Call
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.lifecycles.file import File
from gpuyard.plan.model import AnyWorkload
from gpuyard.provider.schema import CodeInputs, FileInputs, FileState, LiveCodeInputs, Settings, State
from gpuyard.remote.threads import side_by_side
from gpuyard.spec.workloads import Server
from gpuyard.storage.claim import Claim
from gpuyard.storage.connection import Connection
from gpuyard.storage.place import Place


def sync_code(control: JobControl, workload: AnyWorkload, warn: Callable[[str], None]) -> int | None:
    """Returns how many files were sent to a host, or None if there was nothing to do."""
    artifacts = Artifacts()

    def sync_to(place: Place, wanted: Iterable[str]) -> int | None:
        call = Call(Connection(Settings(), place.transport), layout.script(workload.name), lambda _: None, warn)
        return _sync(call, place.folder, workload, artifacts, wanted, control.run_up)

    sent = side_by_side(control.scripts(workload), lambda script: sync_to(*script))
    return max((count for count in sent if count is not None), default=None)


def _sync(
    call: Call, folder: str, workload: AnyWorkload, artifacts: Artifacts, current: Iterable[str], run_up: str
) -> int | None:
    code, listing, path = artifacts.of(workload).code, call.connection.storage.listing(folder), call.name
    assert code
    transport, stack, fingerprint = call.connection.transport, str(workload.identity), workload.identity.fingerprint
    if path not in listing.contents or listing.owners[path].stack != stack:
        raise GpuyardError(f"{workload.subject} has no script on {transport.address}.", run_up)
    Claim(transport, folder, stack, fingerprint).confirm(fingerprint)
    place = {"host": transport.address, "folder": folder, "stack": stack}
    inputs = place | {"path": code.path, "artifact": code.id, "source": workload.spec.code}
    there = listing.contents[path].text
    if isinstance(workload.spec, Server) and code.id in there:
        live = LiveCodeInputs.model_validate(inputs | {"version": artifacts.code_version(workload)})
        return None if LiveCode(call).is_intact(live, State()) else LiveCode(call).send(live, workload.root)
    if isinstance(workload.spec, Server) or (wanted := with_code(there, code)) not in current:
        raise GpuyardError(f"More than the code of {workload.subject} has changed.", run_up)
    snapshot = CodeInputs.model_validate(inputs | {"jobs_are_root": runtime_of(workload.cluster.spec).jobs_are_root})
    if there == wanted and Snapshot(call).is_intact(snapshot, State()):
        return None
    sent = Snapshot(call).send(snapshot, workload.root)
    script = FileInputs.model_validate(place | {"path": path, "content": wanted})
    File(call).update(script, script, FileState(instance=listing.owners[path].instance))
    return sent
