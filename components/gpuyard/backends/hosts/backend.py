"""The back end of machines that are reached over SSH and have no scheduler."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from gpuyard.backends.hosts import checks, script
from gpuyard.backends.hosts.cluster import HostsCluster
from gpuyard.backends.hosts.runtime import host_runtime
from gpuyard.execution import layout
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import Finding, GpuyardError
from gpuyard.interfaces.backend import Backend
from gpuyard.interfaces.control import JobControl
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.kinds import importing
from gpuyard.plan.model import AnyWorkload, Identity, Plan
from gpuyard.spec.cluster import Cluster, model_of
from gpuyard.spec.stack import Entry

if TYPE_CHECKING:
    from gpuyard.discovery.draft import ProfileDraft
    from gpuyard.doctor.examiner import Checks, Examiner
    from gpuyard.provider.schema import RunInputs
    from gpuyard.remote.host import Host
    from gpuyard.remote.transport import Transport
    from gpuyard.resources.cluster import ClusterResources, Shared
    from gpuyard.storage.connection import Connection
    from gpuyard.storage.place import Place


class Hosts(Backend):
    def check(self, plan: Plan) -> Iterator[Finding]:
        return checks.check(plan)

    def render(self, workload: AnyWorkload, artifacts: Artifacts) -> dict[str, str]:
        needs, facts = artifacts.of(workload), script.stand_ins(workload)
        return {
            f"{workload.name}{f'.{rank}' if rank else ''}.sh": script.render(workload, needs, facts, rank).text
            for rank in range(len(facts))
        }

    def resources(self, cluster: Entry[Cluster], shared: Shared) -> ClusterResources:
        from gpuyard.backends.hosts.resources import HostsResources

        return HostsResources(cluster, shared)

    def control(self, cluster: Entry[Cluster], identity: Identity) -> JobControl:
        from gpuyard.backends.hosts.job_control import HostsControl

        return HostsControl(cluster, identity)

    def doctor(self, cluster: Entry[Cluster], examiner: Examiner) -> Mapping[str, Checks]:
        from gpuyard.backends.hosts.doctor import check

        keys = cluster.spec.as_a(HostsCluster)
        return {
            f"{cluster.name}/{host.name}": partial(check, examiner, cluster.name, keys, host) for host in keys.hosts
        }

    def discover(self, cluster: Cluster, connect: Callable[[Host], Transport]) -> ProfileDraft:
        from gpuyard.backends.hosts.discovery import discover

        return discover(cluster.as_a(HostsCluster), connect)

    def discovery_sign(self, kind: str) -> str | None:
        return host_runtime(kind).sign if model_of(kind).capabilities.login_key else None

    def logins(self, cluster: Entry[Cluster]) -> dict[str, Host]:
        from gpuyard.backends.hosts.host import login_of

        keys = cluster.spec.as_a(HostsCluster)
        return {f"{cluster.name}/{host.name}": login_of(keys, host) for host in keys.hosts}

    def local_programs(self, cluster: Cluster) -> list[str]:
        return [*runtime_of(cluster).programs] if "local" in cluster.addresses else []

    def submit_once(self, connection: Connection, inputs: RunInputs) -> str:
        with importing:
            from gpuyard.backends import folder_records
            from gpuyard.backends.hosts.hosts import Machines
            from gpuyard.backends.hosts.runs import Runs
            from gpuyard.storage.run_notes import RunNotes
        machines, keys = Machines(connection.keys(HostsCluster)), inputs.after | {inputs.job: inputs.key}
        runs, chosen = Runs(machines, RunNotes(inputs.stack)), [machines[name] for name in inputs.hosts]
        places = [machine.place for machine in chosen]
        launch = folder_records.launch_of_up(inputs.declaration, places, chosen[0].runtime.jobs_are_root)
        scripts = [folder_records.read(place, layout.script(inputs.job)) or "" for place in places]
        if not all(scripts):
            raise GpuyardError(f"The script of `{inputs.job}` is gone.", "Run `pulumi up` again, with its refresh.")
        return runs.submit(launch, chosen, scripts, keys, inputs.versions)

    def place(self, kind: str, transport: Transport, folder: str) -> Place:
        from gpuyard.backends.hosts.host import HostFolder

        return HostFolder(transport, folder, host_runtime(kind))
