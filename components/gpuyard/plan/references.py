"""Following a name from one part of a stack file to another."""

from typing import TypeVar

from gpuyard.findings import InputError, Origin, suggest
from gpuyard.spec.include import PREFIX
from gpuyard.spec.stack import Entry, Section

T = TypeVar("T")
_SECTION = {"cluster": "clusters", "registry": "registries", "image": "images", "job": "jobs", "data": "data"}


def look_up(section: Section[T], noun: str, name: str | None, origin: Origin, subject: str) -> Entry[T]:
    """A missing name means the only entry. A faulty entry was reported already, so it raises with no finding."""
    if name is None and len(section.written) == 1:
        name = next(iter(section.written))
    if name is not None and name in section:
        return section[name]
    if name in section.written:
        raise InputError
    declare = f"Declare it under `{PREFIX}{_SECTION[noun]}`."
    if name is None:
        choices = " or ".join(section.written)
        for_all = f" Or set `{PREFIX}default_cluster` for all." * (noun == "cluster")
        fix = f"Add `{noun}:` with {choices}.{for_all}" if choices else declare
        raise InputError(origin.error(f"missing-{noun}", f"{subject} needs a {noun}.", fix))
    fix = suggest(name, section.written, declare)
    raise InputError(origin.error(f"unknown-{noun}", f"{subject}: there is no {noun} `{name}`.", fix))
