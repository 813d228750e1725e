"""How to reach a machine."""

from dataclasses import dataclass
from typing import Literal

from gpuyard.spec.batch import BatchKeys
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.podman import PodmanHost
from gpuyard.spec.stack import Entry


@dataclass(frozen=True)
class Host:
    address: str
    jump: str | None = None
    transport: Literal["auto", "fabric", "openssh"] = "auto"
    kerberos: bool = False
    key: str | None = None

    @classmethod
    def of(cls, cluster: BatchKeys) -> "Host":
        assert cluster.ssh
        return cls(cluster.ssh, cluster.jump, cluster.transport, cluster.kerberos)

    @classmethod
    def among(cls, cluster: BatchKeys, host: PodmanHost) -> "Host":
        return cls(host.login, host.jump or cluster.jump, cluster.transport, cluster.kerberos, host.key)

    @classmethod
    def all_of(cls, cluster: Entry[Cluster]) -> "dict[str, Host]":
        """By the names that a user sees."""
        if cluster.spec.is_batch:
            return {cluster.name: cls.of(cluster.spec)}
        return {f"{cluster.name}/{host.name}": cls.among(cluster.spec, host) for host in cluster.spec.hosts}

    @property
    def is_local(self) -> bool:
        return self.address == "local"
