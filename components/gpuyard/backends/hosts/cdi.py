"""A host's CDI specifications, by which Podman gives a container its GPUs."""

from collections.abc import Iterator
from contextlib import suppress

import yaml

BREAK = "\x1f"
PRINT = """for file in /etc/cdi/*.yaml /etc/cdi/*.json /var/run/cdi/*.yaml /var/run/cdi/*.json; do
    [ ! -r "$file" ] || { printf '\\037'; cat "$file"; }
done"""
"""This shell prints each specification after a BREAK."""
GENERATE = "`nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"


def devices_in(printed: str) -> Iterator[tuple[str, int]]:
    """Yields each GPU's kind and number, and skips the entries for UUIDs and for `all`."""
    for text in printed.split(BREAK):
        with suppress(yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
            data = yaml.safe_load(text)
            names = [str(device["name"]) for device in data["devices"]]
            yield from ((str(data["kind"]), int(name)) for name in names if name.isdecimal())
