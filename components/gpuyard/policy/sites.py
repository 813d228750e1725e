"""Which clusters' rules hold for a resource."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pulumi

from gpuyard import sites
from gpuyard.findings import InputError, Origin
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.include import PREFIX, with_includes
from gpuyard.spec.project import Project

_of_the_program: dict[str, Cluster] = {}


def note_cluster(name: str, rules: str) -> None:
    """One of a Python program. A workload's component carries its rules, and is judged before its children are."""
    if name not in _of_the_program:
        _of_the_program[name] = sites.read_cluster(name, json.loads(rules), Origin(), _project_root()).spec


def _project_root() -> Path:
    """Where a profile's path starts. A pack runs in its own folder, and isn't told where the project is."""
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


@cache
def _enforced(site: str) -> Cluster:
    return sites.read_cluster(site, {"site": site}, Origin(), _project_root()).spec


def rules_for(config: Mapping[str, object], cluster: str | None, namespace: str | None = None) -> list[Cluster]:
    """The site in the pack's own config, which no stack can weaken, and the stack's cluster.

    A Deployment that gpuyard didn't make names no cluster, so it gets those that may be in its namespace.
    """
    enforced = [_enforced(str(config["site"]))] if config.get("site") else []
    if named := [known[cluster] for known in (_declared(), _of_the_program) if cluster in known]:
        return enforced + named
    kubernetes = [spec for spec in _declared().values() if spec.kind == "kubernetes"]
    return enforced + [spec for spec in kubernetes if namespace is None or spec.namespace in (None, namespace)]
