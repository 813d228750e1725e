"""Which hosts a workload is on, and what its containers are called there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpuyard.backends.hosts.cluster import HostKeys, HostsCluster
from gpuyard.plan.model import AnyWorkload
from gpuyard.spec.workloads import Notebook, Server, Service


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
