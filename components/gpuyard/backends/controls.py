"""The control of each kind of cluster. Each is imported only when it is used."""

from gpuyard.interfaces.control import JobControl, ServerControl
from gpuyard.plan.model import Identity, Server
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry


def job_control(cluster: Entry[Cluster], identity: Identity) -> JobControl:
    if cluster.spec.kind == "kubernetes":
        from gpuyard.backends.kubernetes.job_control import KubernetesJobs

        return KubernetesJobs(cluster, identity)
    if cluster.spec.kind == "podman":
        from gpuyard.backends.hosts.job_control import PodmanJobs

        return PodmanJobs(cluster, identity)
    from gpuyard.backends.batch.control import BatchControl

    return BatchControl(cluster, identity)


def server_control(server: Server, jobs: JobControl) -> ServerControl:
    """`jobs` is the control of its cluster, whose logins it shares."""
    if server.cluster.spec.kind == "kubernetes":
        from gpuyard.backends.kubernetes.control import KubernetesServer

        return KubernetesServer(server)
    from gpuyard.backends.hosts.job_control import PodmanJobs
    from gpuyard.backends.hosts.server_control import PodmanServer

    assert isinstance(jobs, PodmanJobs)
    return PodmanServer(server, jobs.hosts)
