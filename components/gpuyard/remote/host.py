"""How to reach a machine."""

from dataclasses import dataclass
from typing import Literal

from gpuyard.spec.batch import BatchKeys


@dataclass(frozen=True)
class Host:
    address: str
    jump: str | None = None
    transport: Literal["auto", "fabric", "openssh"] = "auto"
    kerberos: bool = False

    @classmethod
    def of(cls, cluster: BatchKeys) -> "Host":
        assert cluster.ssh
        return cls(cluster.ssh, cluster.jump, cluster.transport, cluster.kerberos)

    @property
    def is_local(self) -> bool:
        return self.address == "local"
