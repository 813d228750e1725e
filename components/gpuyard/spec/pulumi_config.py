"""Whether Pulumi can hand a stack file's config to its program."""

import json
from collections.abc import Iterator, Mapping
from itertools import accumulate

from gpuyard.findings import Finding, Origin
from gpuyard.spec import ceilings

RULE = "config-size"


def check_size(config: Mapping[str, object], origin: Origin) -> Iterator[Finding]:
    if any(size > ceilings.CONFIG_BYTES for size in accumulate(_sizes(config))):
        cause = f"The config passes {ceilings.CONFIG_BYTES >> 10} KB, so on Linux Pulumi can't start its program."
        fix = "Move the workloads to a file such as jobs.yaml, and write `gpuyard:include: [jobs.yaml]` here."
        yield origin.error(RULE, cause, fix)


def _sizes(config: Mapping[str, object]) -> Iterator[int]:
    """Yields the sizes of PULUMI_CONFIG's pieces. It is JSON whose values are JSON too, and Go escapes `<>&`."""
    yield len("PULUMI_CONFIG={\0")
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
    for key, value in config.items():
        yield len(f'"{key}":"",')
        for piece in [value] if isinstance(value, str) else encoder.iterencode(value):
            escapes = sum(map(piece.count, "<>&")) * (5 if isinstance(value, str) else 6)
            yield len(encoder.encode(piece).encode(errors="replace")) - 2 + escapes
