"""Converting Pulumi's gRPC properties to plain values and back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf.struct_pb2 import ListValue, Struct

# Constants of Pulumi's protocol.
_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"
_UNKNOWNS = (
    "04da6b54-80e4-46f7-96ec-b56ff0331ba9",
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
)


@dataclass(frozen=True)
class Properties:
    values: dict[str, Any]
    secret: frozenset[str]
    unknown: frozenset[str]
    """A preview doesn't know the values of these keys yet."""


def decode(struct: Struct) -> Properties:
    secret: set[str] = set()
    unknown: set[str] = set()

    def plain(key: str, value: Any) -> Any:
        if isinstance(value, Struct):
            if _SIGNATURE in value and value[_SIGNATURE] == _SECRET:
                secret.add(key)
                return plain(key, value["value"])
            return {name: plain(key, item) for name, item in sorted(value.items())}
        if isinstance(value, ListValue):
            return [plain(key, item) for item in value.items()]
        if value in _UNKNOWNS:
            unknown.add(key)
        return int(value) if isinstance(value, float) and value.is_integer() else value

    values = {key: plain(key, value) for key, value in struct.items() if not key.startswith("__")}
    return Properties(values, frozenset(secret), frozenset(unknown))


def encode(values: Mapping[str, Any], secret: Collection[str] = ()) -> Struct:
    struct = Struct()
    struct.update({k: {_SIGNATURE: _SECRET, "value": v} if k in secret else v for k, v in values.items()})
    return struct
