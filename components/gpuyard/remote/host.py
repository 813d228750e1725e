"""How to reach a machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

_CONNECTION_KEYS = ("jump", "transport", "kerberos")


@dataclass(frozen=True)
class Host:
    address: str
    jump: str | None = None
    transport: Literal["auto", "fabric", "openssh"] = "auto"
    kerberos: bool = False
    key: str | None = None

    @classmethod
    def of(cls, cluster: Mapping[str, Any]) -> "Host":
        """The login node that a cluster's keys name."""
        return cls(cluster["ssh"], **{key: cluster[key] for key in _CONNECTION_KEYS if key in cluster})

    @property
    def is_local(self) -> bool:
        return self.address == "local"
