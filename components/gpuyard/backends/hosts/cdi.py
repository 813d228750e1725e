"""A host's CDI specifications, by which Podman gives a container its GPUs."""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

BREAK = "\x1f"
PRINT = """for file in /etc/cdi/*.yaml /etc/cdi/*.json /var/run/cdi/*.yaml /var/run/cdi/*.json; do
    [ ! -r "$file" ] || { printf '\\037'; cat "$file"; }
done"""
"""This shell prints each specification after a BREAK."""
GENERATE = "`nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"
# A Podman that is older than the second of a pair can't read a specification of the first.
_NEEDS = (((0, 7), (5, 1)),)


def too_new(printed: str, podman: tuple[int, ...]) -> str | None:
    """Returns the version of the specifications, if this Podman can read none of them."""
    versions = [(int(a), int(b)) for a, b in re.findall(r"""cdiVersion\W+(\d{1,3})\.(\d{1,3})""", printed)]
    is_too_new = versions and any(min(versions) >= cdi and podman < needed for cdi, needed in _NEEDS)
    return ".".join(map(str, min(versions))) if is_too_new else None


def devices_in(printed: str) -> Iterator[tuple[str, int]]:
    """Yields each GPU's kind and number, and skips the entries for UUIDs and for `all`."""
    for text in printed.split(BREAK):
        with suppress(yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
            data = yaml.safe_load(text)
            names = [str(device["name"]) for device in data["devices"]]
            yield from ((str(data["kind"]), int(name)) for name in names if name.isdecimal())
