"""Which clusters' rules hold for a resource: the stack's own, and the administrator's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pulumi

from gpuyard import sites
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.names import label_value
from gpuyard.findings import GpuyardError, InputError, Origin
from gpuyard.plan.binding import profiles_of
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.include import PREFIX, with_includes
from gpuyard.spec.project import Project

_program_clusters: dict[str, Cluster] = {}


@dataclass(frozen=True)
class Site:
    name: str
    cluster: Cluster
    is_enforced: bool = False
    """True for the administrator's profile, which no waiver or statement of the stack may weaken."""


def enforced(config: Mapping[str, object]) -> list[Site]:
    """A path starts from the pack's folder, where a pack runs, and never from the project's."""
    if "site" not in config:
        return []
    profiles = config["site"] if isinstance(config["site"], list) else [config["site"]]
    if not profiles or not all(profiles):
        raise GpuyardError("The pack's `site` is empty.", "Name a profile, or remove the key.")
    found = []
    for number, profile in enumerate(profiles, 1):
        name, keys = f"profile {number} of the pack", {"site": profile} if isinstance(profile, str) else profile
        found.append(Site(name, sites.read_cluster(name, keys, Origin(), Path.cwd()).spec, is_enforced=True))
    return found


def of_the_project() -> list[Site]:
    return [Site(f"the project's {each.spec.kind} profile", each.spec, True) for each in profiles_of(_project_root())]


def remember_cluster(name: str, rules: str) -> None:
    """Stores a Python program's cluster from a workload's component, which is checked before its children."""
    if name not in _program_clusters:
        _program_clusters[name] = sites.read_cluster(name, json.loads(rules), Origin(), _project_root()).spec


def of_a_script(cluster: str | None) -> list[Site]:
    return [Site(name, spec) for name, spec in (_program_clusters | _declared()).items() if name == cluster]


def of_a_pod(label: str | None, namespace: str | None) -> list[Site]:
    """A pod that gpuyard didn't make names no cluster, so it gets every cluster that may use its namespace."""

    def may_hold(spec: Cluster) -> bool:
        return isinstance(spec, KubernetesCluster) and (namespace is None or spec.namespace in (None, namespace))

    known = _program_clusters | _declared()
    named = [Site(name, spec) for name, spec in known.items() if label_value(name) == label and may_hold(spec)]
    return named or [Site(name, spec) for name, spec in _declared().items() if may_hold(spec)]


def _project_root() -> Path:
    """A profile's path starts here. A pack runs in its own folder, and isn't told where the project is."""
    project = Project.around(Path.cwd())
    return project.file.parent if project else Path.cwd()


def _setting(key: str) -> object:
    text = pulumi.runtime.get_config(key) or ""
    return json.loads(text) if text.startswith(("{", "[")) else text


@cache
def _declared() -> dict[str, Cluster]:
    own = {key: _setting(key) for key in (f"{PREFIX}clusters", f"{PREFIX}include")}
    config = with_includes(own, Origin(), _project_root())
    # The file that can't be read may be the one with the rules.
    if config.findings:
        raise InputError(*config.findings)
    clusters = config.values.get(f"{PREFIX}clusters") or {}
    return {name: sites.read_cluster(name, data, Origin(), _project_root()).spec for name, data in clusters.items()}
