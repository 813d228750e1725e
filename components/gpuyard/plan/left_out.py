"""An `up` that leaves out some clusters: what Pulumi is told, and what the program is."""

import os
from collections.abc import Iterable

LEFT_OUT_VARIABLE = "GPUYARD_LEFT_OUT"
"""Their resources are still declared, or Pulumi would want to delete them, but nothing is asked of their servers."""
# A registry's images are no one cluster's.
_SHARED = ("**::gpuyard:index:Image**",)


def targets_for(clusters: Iterable[str]) -> list[str]:
    """Patterns of URNs. Every resource's name ends with its cluster's, or with that and a host's."""
    endings = (
        f"{before}{name}{after}" for name in clusters for before in ("::", "@") for after in ("", "/**", ".pull")
    )
    return [*_SHARED, *(f"**{ending}" for ending in endings)]


def left_out() -> list[str]:
    return os.environ.get(LEFT_OUT_VARIABLE, "").split(",")


def how_to_go_on(cluster: str = "CLUSTER") -> str:
    return f"`gpuyard up --without {cluster}` converges the other clusters."
