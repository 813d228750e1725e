"""Which of a resource's inputs, or of a provider's settings, have changed."""

from typing import TYPE_CHECKING, Any

from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto.provider_pb2 import DiffResponse, PropertyDiff

from gpuyard.provider import wire

if TYPE_CHECKING:
    from gpuyard.provider.schema import Inputs


def diff(old: Struct, new: Struct, schema: "type[Inputs] | None" = None) -> Any:
    if old == new:
        return DiffResponse(changes=DiffResponse.DIFF_NONE, hasDetailedDiff=True)
    ignored, replacing = (schema.not_compared, schema.replaced_by) if schema else ((), ())
    # An input that a later release added, and that is at its default, is no change.
    defaults = schema.defaults() if schema else {}
    before, after = defaults | wire.decode(old).values, defaults | wire.decode(new).values
    # The version that the first release stored for this very workload is no change either.
    if (former := after.pop("format_1_version", None)) and former == before["version"]:
        before["version"] = after["version"]
    before.pop("format_1_version", None)
    changed = sorted(key for key in {*before, *after} - {*ignored} if before.get(key) != after.get(key))
    return DiffResponse(
        changes=DiffResponse.DIFF_SOME if changed else DiffResponse.DIFF_NONE,
        diffs=changed,
        replaces=[key for key in changed if key in replacing],
        hasDetailedDiff=True,
        detailedDiff={
            key: PropertyDiff(
                kind=PropertyDiff.UPDATE_REPLACE if key in replacing else PropertyDiff.UPDATE, inputDiff=True
            )
            for key in changed
        },
    )
