"""The back end of a Kubernetes namespace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, cast

from gpuyard.backends.kubernetes import checks, enforcement, job_manifests, manifests, objects
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import Finding
from gpuyard.interfaces.backend import Backend
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.model import AnyWorkload, Identity, Job, Plan, Server
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

if TYPE_CHECKING:
    from gpuyard.discovery.draft import ProfileDraft
    from gpuyard.doctor.examiner import Checks, Examiner
    from gpuyard.remote.host import Host
    from gpuyard.remote.transport import Transport
    from gpuyard.resources.cluster import ClusterResources, Shared


class Kubernetes(Backend):
    def check(self, plan: Plan) -> Iterator[Finding]:
        return checks.check(plan)

    def render(self, workload: AnyWorkload, artifacts: Artifacts) -> dict[str, str]:
        if workload.request.kind == "job":
            return {f"{workload.name}.yaml": job_manifests.offline_yaml(cast(Job, workload), artifacts)}
        return {f"{workload.name}.yaml": manifests.offline_yaml(cast(Server, workload), artifacts)}

    def render_cluster(self, cluster: Entry[Cluster], identity: Identity) -> dict[str, str]:
        spec = cluster.spec.as_a(KubernetesCluster)
        made = enforcement.manifests_of(spec, identity, str(spec.namespace)) if spec.enforce else []
        return {"_rules.yaml": objects.as_yaml(made)} if made else {}

    def resources(self, cluster: Entry[Cluster], shared: Shared) -> ClusterResources:
        from gpuyard.backends.kubernetes.resources.cluster import KubernetesResources

        return KubernetesResources(cluster, shared)

    def control(self, cluster: Entry[Cluster], identity: Identity) -> JobControl:
        from gpuyard.backends.kubernetes.job_control import KubernetesJobs

        return KubernetesJobs(cluster, identity)

    def doctor(self, cluster: Entry[Cluster], examiner: Examiner) -> Mapping[str, Checks]:
        from gpuyard.backends.kubernetes.doctor import check

        return {cluster.name: partial(check, examiner, cluster.name, cluster.spec.as_a(KubernetesCluster))}

    def discover(self, cluster: Cluster, connect: Callable[[Host], Transport]) -> ProfileDraft:
        from gpuyard.backends.kubernetes.discovery import discover

        return discover(cluster.as_a(KubernetesCluster))

    def local_programs(self, cluster: Cluster) -> list[str]:
        return ["kubectl"]
