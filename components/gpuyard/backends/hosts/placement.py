"""Which hosts a workload is on, and what its containers are called there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.plan.model import AnyWorkload, Job
from gpuyard.spec.workloads import JobSpec, Notebook, Server, Service


@dataclass(frozen=True)
class Facts:
    """These are the facts that only the host itself can tell."""

    folder: str
    address: str
    gpus: tuple[int, ...] = ()
    limits: tuple[str, ...] = ()
    """These are the cgroup controllers that the user's containers have."""

    @classmethod
    def from_state(cls, stored: Mapping[str, Any]) -> "Facts":
        """Pulumi's numbers are floats."""
        return cls(stored["folder"], stored["address"], tuple(map(int, stored["gpus"])), tuple(stored["limits"]))


def hosts_of(workload: AnyWorkload) -> list[HostKeys]:
    """Ranks always follow the cluster's order of hosts, so that two runs never wait for each other's GPUs."""
    named = workload.spec.hosts
    allowed = [host for host in workload.on(HostsCluster).hosts if not named or host.name in named]
    return allowed[: workload.request.nodes]


def on_other_hosts(workload: AnyWorkload) -> list[Job]:
    """Returns the job as it would be on each further host that a run of it may take, when its first has no GPUs free.

    A job stays on its first host if another waits for it there, or it for another, or if `up` submits it.
    """
    spec, gpus = workload.spec, workload.request.gpus
    if (
        not isinstance(spec, JobSpec)
        or spec.nodes > 1
        or not gpus
        or spec.after
        or workload.has_followers
        or spec.submit != "manual"
    ):
        return []
    allowed = [host for host in workload.on(HostsCluster).hosts if not spec.hosts or host.name in spec.hosts]
    others = (host.name for host in allowed[1:] if host.gpus is None or len(host.gpus) >= gpus)
    return [replace(cast(Job, workload), spec=spec.model_copy(update={"hosts": (name,)})) for name in others]


def container_name(workload: AnyWorkload, rank: int) -> str:
    return f"{workload.identity.prefixed(workload.name)}-{rank}"


def is_public(server: Server) -> bool:
    """Only an explicit `public` counts. A notebook's default is meant for Kubernetes, whose Ingress can have TLS."""
    return "public" in server.model_fields_set and isinstance(server, Notebook | Service) and server.public


def port_of(workload: AnyWorkload, rank: int) -> int | None:
    """Returns the host's port that a server takes. A service that names none is only a container to work in."""
    spec = workload.spec
    if not isinstance(spec, Server) or (rank and spec.nodes > 1):
        return None
    listens = isinstance(spec, Notebook) or spec.model_fields_set & {"port", "ready", "public"}
    return spec.port if listens else None
