"""What a change means for a group: the GPUs that are held, the limits that give way, and what becomes public."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuyard import sites
from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import AnyWorkload, Plan
from gpuyard.review.model import Costs, Held, KeyChange
from gpuyard.rules.cost import hourly
from gpuyard.rules.loosening import loosened
from gpuyard.rules.waivers import waivers_of
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.include import PREFIX, SHARED_SECTIONS
from gpuyard.spec.project import PROFILE_KEY
from gpuyard.spec.stack import Entry
from gpuyard.spec.workloads import JobSpec, Notebook, Service

RAISED, PUBLIC, WAIVED = "raised-limit", "made-public", "new-waiver"
ASK = "Have whoever sets the group's limits approve it."


def held_by(plan: Plan | None) -> Held:
    def gpus(workload: AnyWorkload) -> int:
        spec, request = workload.spec, workload.whole_request
        at_once = min(request.points, spec.max_parallel or request.points) if isinstance(spec, JobSpec) else 1
        return request.gpus * request.nodes * at_once

    servers, jobs = (plan.servers, plan.jobs) if plan else ([], [])
    started = [job for job in jobs if job.spec.starts_by_itself]
    return Held(*(sum(map(gpus, each)) for each in (servers, started, jobs)))


def hourly_costs(plan: Plan | None) -> Costs:
    lasting = [each for each in plan.workloads if each.request.kind != "job"] if plan else []
    return {each.full_name: hourly(each.whole_request, each.cluster.spec) for each in lasting}


def what_gives_way(before: Plan | None, after: Plan) -> Iterator[Finding]:
    for old in before.stack.profiles if before else ():
        new = next((each for each in after.stack.profiles if each.spec.kind == old.spec.kind), None)
        if new is None:
            yield Finding(
                RAISED,
                "warning",
                "Pulumi.yaml",
                None,
                f"`{PROFILE_KEY}` no longer binds {old.spec.kind} clusters.",
                ASK,
            )
        else:
            yield from _raised("The project's profile is raised", old.spec, new)
    for entry in after.stack.clusters.values():
        if former := _former(before, entry):
            yield from _raised(f"cluster `{entry.name}` is raised", former, entry)
        elif entry.spec.site:
            own = sites.read_cluster(entry.name, {"site": entry.spec.site}, Origin(), Path(after.stack.file.root)).spec
            yield from _raised(f"cluster `{entry.name}` overrides its site's profile", own, entry)
    known = {(each.subject, each.rule) for each in waivers_of(before)} if before else set()
    for waiver in (each for each in waivers_of(after) if (each.subject, each.rule) not in known):
        yield Finding(
            WAIVED,
            "warning",
            waiver.file,
            waiver.line,
            f"{waiver.subject} now waives `{waiver.rule}`: {waiver.reason}",
            ASK,
        )
    exposures = {each.full_name: _exposure(each) for each in before.servers} if before else {}
    for server in after.servers:
        if (now := _exposure(server)) and now != exposures.get(server.full_name):
            yield server.origin.at("public").warning(
                PUBLIC, f"{server.subject} becomes public{now}.", "Set `public: false`, unless that is meant."
            )


def _former(before: Plan | None, entry: Entry[Cluster]) -> Cluster | None:
    """A cluster that was renamed, or a second entry for it, is held to what it was."""

    def place(spec: Cluster) -> object:
        return spec.kind, spec.pool or spec.addresses

    clusters = before.stack.clusters if before else {}
    same = (each.spec for each in clusters.values() if place(each.spec) == place(entry.spec))
    return clusters[entry.name].spec if entry.name in clusters else next(same, None)


def _raised(what: str, old: Cluster, new: Entry[Cluster]) -> Iterator[Finding]:
    if changes := list(loosened(old, new.spec)):
        yield new.origin.at(*changes[0].key).warning(RAISED, f"{what}: {', '.join(map(str, changes))}.", ASK)
    if getattr(old, "enforce", False) and not getattr(new.spec, "enforce", False):
        yield new.origin.warning(RAISED, f"{what}: its rules are no longer enforced.", ASK)


def _exposure(server: AnyWorkload) -> str:
    spec, cluster = server.spec, server.cluster.spec
    host = getattr(spec, "host", None)
    # A notebook is public by default only where there is a domain to give it an address in.
    has_an_address = "public" in spec.model_fields_set or getattr(cluster, "domain", None)
    if not isinstance(spec, Service | Notebook) or not (spec.public and has_an_address):
        return ""
    guard = "behind its token" if isinstance(spec, Notebook) or spec.token else "with nothing to guard it"
    return f"{f' at {host}' if host else ''}, {guard}"


def changed_keys(before: Plan | None, after: Plan | None) -> Iterator[KeyChange]:
    """Goes by what the files say, so that a value looks as its user wrote it."""
    old, new = (plan.stack.config if plan else {} for plan in (before, after))
    for key in ("owner", "default_cluster", "renamed_from"):
        if (was := old.get(PREFIX + key)) != (now := new.get(PREFIX + key)):
            yield KeyChange("stack", "changed", [f"{key}: {_shown(was)} -> {_shown(now)}"])
    for section in SHARED_SECTIONS:
        sides = [found if isinstance(found := side.get(PREFIX + section), dict) else {} for side in (old, new)]
        for name in sorted(sides[0].keys() | sides[1].keys()):
            was, now = (_flat(side.get(name)) for side in sides)
            change = KeyChange(
                f"{section}.{name}",
                "changed",
                [
                    f"{key}: {_shown(was.get(key))} -> {_shown(now.get(key))}"
                    for key in was | now
                    if was.get(key) != now.get(key)
                ],
            )
            if name not in sides[0]:
                yield replace(change, status="added", lines=[f"{key}: {_shown(value)}" for key, value in now.items()])
            elif name not in sides[1]:
                yield replace(change, status="removed", lines=[])
            elif change.lines:
                yield change


def _flat(value: object, above: str = "") -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return {above: value} if above else {}
    return {
        name: leaf for key, item in value.items() for name, leaf in _flat(item, f"{above}.{key}".lstrip(".")).items()
    }


def _shown(value: object) -> str:
    return (
        "none"
        if value is None
        else value
        if isinstance(value, str)
        else json.dumps(value, default=str, ensure_ascii=False)
    )
