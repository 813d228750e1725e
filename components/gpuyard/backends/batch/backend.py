"""The back end of every cluster that has a login node, shared storage and a scheduler."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, cast

from gpuyard.backends.batch import checks, script
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution import layout
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import Finding
from gpuyard.interfaces.backend import Backend
from gpuyard.interfaces.control import JobControl
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.kinds import importing
from gpuyard.plan.model import AnyWorkload, Identity, Job, Plan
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


class Batch(Backend):
    def check(self, plan: Plan) -> Iterator[Finding]:
        return checks.check(plan)

    def render(self, workload: AnyWorkload, artifacts: Artifacts) -> dict[str, str]:
        folder = layout.stand_in(workload.on(BatchCluster).roomier_dir or workload.on(BatchCluster).dir)
        return {f"{workload.name}.sh": script.render(cast(Job, workload), artifacts.of(workload), folder).text}

    def resources(self, cluster: Entry[Cluster], shared: Shared) -> ClusterResources:
        from gpuyard.backends.batch.resources import BatchResources

        return BatchResources(cluster, shared)

    def control(self, cluster: Entry[Cluster], identity: Identity) -> JobControl:
        from gpuyard.backends.batch.control import BatchControl

        return BatchControl(cluster, identity)

    def doctor(self, cluster: Entry[Cluster], examiner: Examiner) -> Mapping[str, Checks]:
        from gpuyard.backends.batch.doctor import check

        return {cluster.name: partial(check, examiner, cluster.name, cluster.spec.as_a(BatchCluster))}

    def discover(self, cluster: Cluster, connect: Callable[[Host], Transport]) -> ProfileDraft:
        from gpuyard.backends.batch.discovery import discover

        return discover(cluster, connect)

    def discovery_sign(self, kind: str) -> str | None:
        return survey.sign if (survey := scheduler_of(kind).survey()) else None

    def logins(self, cluster: Entry[Cluster]) -> dict[str, Host]:
        from gpuyard.remote.host import Host

        return {cluster.name: Host.of(dict(cluster.spec))}

    def log_in_ahead(self, cluster: Entry[Cluster]) -> None:
        from gpuyard.remote.connect import in_advance

        in_advance(self.logins(cluster)[cluster.name])

    def submit_once(self, connection: Connection, inputs: RunInputs) -> str:
        with importing:
            from gpuyard.backends.batch.queue import Queue
            from gpuyard.backends.batch.runs import Runs
            from gpuyard.backends.folder_records import launch_of_up
            from gpuyard.storage.run_notes import RunNotes
        kind = str(connection.settings.kind)
        runs = Runs(cast(Queue, connection.place(inputs.folder)), RunNotes(inputs.stack))
        launch = launch_of_up(
            inputs.declaration, [runs.queue], runtime_of(connection.keys(model_of(kind))).jobs_are_root
        )
        return runs.submit_once(launch, inputs.key, inputs.after, inputs.versions)

    def place(self, kind: str, transport: Transport, folder: str) -> Place:
        from gpuyard.backends.batch.queue import Queue

        return Queue(transport, folder, scheduler_of(kind))
