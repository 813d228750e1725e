"""Limits that hold for a cluster besides its own: those of the project's profile, and of entries for the same pool."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gpuyard import sites
from gpuyard.findings import Finding, InputError
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.project import PROFILE_KEY, Project
from gpuyard.spec.stack import Entry, Stack

# A cluster that lacks one of these takes the profile's, since workloads are filled in from them.
_DEFAULTS = ("per_gpu", "default_time", "default_idle_timeout", "charging", "budget", "budget_period")


def profiles_of(root: Path) -> list[Entry[Cluster]]:
    project, found = Project.around(root), list[Entry[Cluster]]()
    for written, origin in project.profiles if project else ():
        keys = written if isinstance(written, dict) else {"site": str(written)}
        entry = sites.read_cluster(PROFILE_KEY, keys, origin, project.file.parent if project else root)
        if entry.findings:
            raise InputError(*entry.findings)
        if any(other.spec.kind == entry.spec.kind for other in found):
            cause = f"`{PROFILE_KEY}` has two profiles for {entry.spec.kind}."
            raise InputError(origin.error("invalid-value", cause, "Keep one for each kind."))
        found.append(entry)
    return found


def bind(stack: Stack) -> Iterator[Finding]:
    try:
        stack.profiles = profiles_of(stack.file.root)
    except InputError as error:
        yield from error.findings
    profiles, pools = {entry.spec.kind: entry.spec for entry in stack.profiles}, dict[object, list[Entry[Cluster]]]()
    for entry in stack.clusters.values():
        pools.setdefault(entry.spec.pool, []).append(entry)
    for name, entry in list(stack.clusters.items()):
        spec, profile = entry.spec, profiles.get(entry.spec.kind)
        others = [other.spec for other in pools[spec.pool] if other is not entry] if spec.pool else []
        if profile:
            spec = spec.model_copy(
                update={key: getattr(profile, key) for key in _DEFAULTS if getattr(spec, key) is None}
            )
        if profile or others:
            stack.clusters[name] = replace(entry, spec=spec.bound(profile, others))
