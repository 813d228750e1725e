"""`gpuyard up --without`: the targets that Pulumi gets, and the variable that the program reads."""

import os
from collections.abc import Iterable

LEFT_OUT_VARIABLE = "GPUYARD_LEFT_OUT"
"""Names the clusters to leave out. They are not contacted, but still declared, or Pulumi would delete them."""
OFFLINE_VARIABLE = "GPUYARD_OFFLINE_PREVIEW"
# Images in a registry, and the pins of models, belong to no single cluster, so they are always targets.
_SHARED = ("**::gpuyard:index:Image**", "**::gpuyard:index:Data**")


def targets_for(clusters: Iterable[str]) -> list[str]:
    """Returns URN patterns. Every resource's name ends with its cluster's name, which a host's may follow."""
    endings = (
        f"{before}{name}{after}" for name in clusters for before in ("::", "@") for after in ("", "/**", ".pull")
    )
    return [*_SHARED, *(f"**{ending}" for ending in endings)]


def left_out() -> list[str]:
    return os.environ.get(LEFT_OUT_VARIABLE, "").split(",")


def how_to_go_on(cluster: str = "CLUSTER") -> str:
    return f"`gpuyard up --without {cluster}` converges the other clusters."


def is_offline() -> bool:
    """A review previews a stack this way for the policy pack alone, with no cluster, state or secret."""
    return bool(os.environ.get(OFFLINE_VARIABLE))
