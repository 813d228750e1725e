"""A resource's inputs as plain data. Reading an unknown one through the SDK would skip the whole policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from pulumi_policy.proxy import UnknownValueError

from gpuyard.spec.units import whole_if_possible

Properties = Mapping[str, Any]
UNKNOWN: Properties = MappingProxyType({})
"""Stands for a value that only `up` learns. It is false and empty, so most readers need no special case."""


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


def below(props: Properties, *keys: str) -> Any:
    """Follows the keys. A missing value is an empty mapping, and anything below an unknown one is unknown."""
    found: Any = props
    for key in keys:
        if found is UNKNOWN:
            break
        if not isinstance(found, Mapping):
            raise ValueError(f"what holds `{key}` should be a mapping")
        found = {} if found.get(key) is None else found[key]
    return found
