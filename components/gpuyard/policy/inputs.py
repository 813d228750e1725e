"""A resource's inputs as plain data. Reading an unknown one through the SDK would skip the whole policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pulumi_policy.proxy import UnknownValueError

from gpuyard.backends.kubernetes.pod_spec import UNKNOWN, Properties
from gpuyard.spec.units import whole_if_possible


@dataclass(frozen=True)
class Resource:
    type: str
    name: str
    props: Properties
    provider: Properties = field(default_factory=dict)


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _item(value, key) for key in value}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_item(value, index) for index in range(len(value))]
    return whole_if_possible(value) if isinstance(value, float) else value


def _item(holder: Any, key: object) -> Any:
    try:
        return plain(holder[key])
    except UnknownValueError:
        return UNKNOWN
