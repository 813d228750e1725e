"""How to reach a machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from gpuyard.backends.batch.cluster import BatchKeys
    from gpuyard.backends.hosts.cluster import PodmanHost
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.stack import Entry

_WAY_THERE = ("jump", "transport", "kerberos")


@dataclass(frozen=True)
class Host:
    address: str
    jump: str | None = None
    transport: Literal["auto", "fabric", "openssh"] = "auto"
    kerberos: bool = False
    key: str | None = None

    @classmethod
    def of(cls, cluster: "BatchKeys") -> "Host":
        return cls.of_keys(dict(cluster))

    @classmethod
    def of_keys(cls, cluster: Mapping[str, Any]) -> "Host":
        assert cluster["ssh"]
        return cls(cluster["ssh"], **{key: cluster[key] for key in _WAY_THERE if key in cluster})

    @classmethod
    def among(cls, cluster: "BatchKeys", host: "PodmanHost") -> "Host":
        return cls(host.login, host.jump or cluster.jump, cluster.transport, cluster.kerberos, host.key)

    @classmethod
    def all_of(cls, cluster: "Entry[Cluster]") -> "dict[str, Host]":
        """By the names that a user sees."""
        if cluster.spec.is_batch:
            return {cluster.name: cls.of(cluster.spec)}
        return {f"{cluster.name}/{host.name}": cls.among(cluster.spec, host) for host in cluster.spec.hosts}

    @property
    def is_local(self) -> bool:
        return self.address == "local"
