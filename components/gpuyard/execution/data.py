"""The inputs by which a resource knows a data set, on any kind of cluster."""

import re
from dataclasses import asdict
from typing import Any

from gpuyard.plan.data import Data
from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.short_hash import short_hash

_NOT_THE_BYTES = ("stage", "token_secret", "max_unpacked")


def keys_of(data: Data, workload: AnyWorkload) -> dict[str, Any]:
    """These say which bytes it is, and are fit for plain state. A new password or token is the same data."""
    spec = data.spec
    keys = spec.changed_keys(*(key for key in spec.written_keys() if key not in _NOT_THE_BYTES))
    if spec.url:
        keys |= {"url": spec.source, "query": short_hash("" if spec.sha256 else re.sub(r"^[^?]*", "", spec.url))}
    return keys | ({"stage": "node"} if spec.unpack and spec.stage and workload.cluster.spec.stages_archives else {})


def inputs_of(data: Data, workload: AnyWorkload, version: str) -> dict[str, Any]:
    own: dict[str, Any] = {"name": data.name, "keys": keys_of(data, workload), "line": asdict(data.origin.location)}
    return own | {
        "expected": version,
        "store": workload.cluster.spec.data_dir or "",
        "max_unpacked": data.spec.max_unpacked,
    }
