"""Doing what `up` would do for a change of code alone. The next refresh finds it done."""

import re
from collections.abc import Callable
from typing import cast

from gpuyard.artifacts.code.live import LiveCode
from gpuyard.artifacts.code.snapshot import Code
from gpuyard.backends.batch import script as batch_script
from gpuyard.backends.batch.control import BatchControl
from gpuyard.backends.hosts import script as podman_script
from gpuyard.backends.hosts.host import Machine
from gpuyard.backends.hosts.hosts import on_each
from gpuyard.backends.hosts.job_control import PodmanJobs
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.control import JobControl
from gpuyard.interfaces.lifecycle import Call
from gpuyard.lifecycles.file import File
from gpuyard.plan.artifacts import Artifacts
from gpuyard.plan.model import AnyWorkload, Job
from gpuyard.provider.schema import CodeInputs, FileInputs, FileState, LiveCodeInputs, Settings, State
from gpuyard.remote.transport import Transport
from gpuyard.spec.workloads import Server
from gpuyard.storage.claim import Claim
from gpuyard.storage.connection import Cluster


def sync_code(control: JobControl, workload: AnyWorkload, warn: Callable[[str], None]) -> int | None:
    """Returns how many files were sent to a host, or None if there was nothing to do."""
    artifacts = Artifacts()
    needs, path = artifacts.of(workload), layout.script(workload.name)

    def to(transport: Transport, folder: str, wanted: str) -> int | None:
        call = Call(Cluster(Settings(), transport), path, progress=lambda _: None, warn=warn)
        return _sync(call, folder, workload, artifacts, wanted, control.run_up)

    if isinstance(control, BatchControl):
        folder = control.queue.folder
        return to(control.transport, folder, batch_script.render(cast(Job, workload), needs, folder))
    if not isinstance(control, PodmanJobs):
        raise GpuyardError(f"On Kubernetes, the code of {workload.subject} goes with `pulumi up`.", control.run_up)
    machines, facts = control.hosts.of(workload), control.hosts.facts_of(workload)

    def to_host(machine: Machine) -> int | None:
        wanted = podman_script.render(workload, needs, facts, machines.index(machine))
        return to(machine.transport, machine.place.folder, wanted)

    return max((sent for sent in on_each(machines, to_host) if sent is not None), default=None)


def _sync(call: Call, folder: str, workload: AnyWorkload, artifacts: Artifacts, wanted: str, run_up: str) -> int | None:
    code, listing, path = artifacts.of(workload).code, call.cluster.storage.listing(folder), call.name
    assert code
    if path not in listing.contents or listing.owners[path].stack != str(workload.identity):
        raise GpuyardError(f"{workload.subject} has no script on {call.cluster.transport.address}.", run_up)
    me = workload.identity
    Claim(call.cluster.transport, folder, str(me), me.fingerprint).confirm(me.fingerprint)
    place = {"host": call.cluster.transport.address, "folder": folder, "stack": str(workload.identity)}
    inputs = place | {"path": code.path, "artifact": code.id, "source": workload.spec.code}
    there = listing.contents[path].text
    if isinstance(workload.spec, Server) and code.id in there:
        live = LiveCodeInputs.model_validate(inputs | {"version": artifacts.code_version(workload)})
        return None if LiveCode(call).is_intact(live, State()) else LiveCode(call).send(live, workload.root)
    former = re.search(r'(?m)^export CODE_DIR=.*-([0-9a-f]{12})"$', there)
    if not former or there.replace(former[1], code.id) != wanted:
        raise GpuyardError(f"More than the code of {workload.subject} has changed.", run_up)
    snapshot = CodeInputs.model_validate(inputs)
    if there == wanted and Code(call).is_intact(snapshot, State()):
        return None
    sent = Code(call).send(snapshot, workload.root)
    script = FileInputs.model_validate(place | {"path": path, "content": wanted})
    File(call).update(script, script, FileState(instance=listing.owners[path].instance))
    return sent
