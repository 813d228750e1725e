"""The rules of a site. The program, `gpuyard check` and the policy pack all apply these."""

from collections.abc import Iterator
from dataclasses import replace

from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import AnyWorkload, Plan, Request
from gpuyard.plan.requests import complete
from gpuyard.rules import compatibility, gpu_choice, group, hygiene, queues, ratios, site, totals, waivers
from gpuyard.rules.cost import holds_whole_nodes
from gpuyard.rules.loosening import loosened
from gpuyard.rules.violation import RULES, Violation, soften_unconfirmed
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import SchedulerKeys
from gpuyard.spec.units import format_duration, format_memory
from gpuyard.spec.workloads import JobSpec

__all__ = ["RULES", "Violation", "check_plan", "check_request"]
_REQUEST_RULES = (ratios, queues, gpu_choice, compatibility, site, group)


def check_request(request: Request, cluster: Cluster) -> list[Violation]:
    return [soften_unconfirmed(found, cluster) for rules in _REQUEST_RULES for found in rules.check(request, cluster)]


def check_plan(plan: Plan) -> Iterator[Finding]:
    used: set[tuple[str, str]] = set()
    reported: set[tuple[str, str, str]] = set()
    for workload, found in _of_the_profiles(plan):
        # An error of the profile's stands for the cluster's own about that key, and a warning only for its twin.
        reported.add((workload.full_name, found.rule, found.key if found.severity == "error" else found.message))
        fix = found.fix + " The project's profile can't be waived." * (
            found.rule in workload.spec.waive | workload.cluster.spec.waive
        )
        yield _origin(workload, found).finding(found.rule, found.severity, f"{workload.subject} {found.message}", fix)
    yield from _without_effect(plan)
    for workload, found in _violations(plan):
        own, cluster = workload.spec.waive, workload.cluster
        owner = f"{workload.request.kind} `{workload.name}`" if found.rule in own else f"cluster `{cluster.name}`"
        used.add((owner, found.rule))
        if reported & {(workload.full_name, found.rule, part) for part in (found.key, found.message)}:
            continue
        found = waivers.waived(found, cluster.spec.waive | own)
        yield _origin(workload, found).finding(
            found.rule, found.severity, f"{workload.subject} {found.message}", found.fix
        )
    yield from waivers.unknown_or_unused(plan, used)
    first_of_name: dict[str, AnyWorkload] = {}
    for workload in plan.workloads:
        if (first := first_of_name.setdefault(workload.name, workload)).request.kind != workload.request.kind:
            cause = f"{workload.subject} has the name of the {first.request.kind} on line {first.origin.location.line}."
            yield workload.origin.error("duplicate-name", cause, "Rename one: commands find workloads by name.")


def _violations(plan: Plan) -> Iterator[tuple[AnyWorkload, Violation]]:
    for workload in plan.workloads:
        violations = [*_of_its_request(workload, workload.cluster.spec), *hygiene.check(workload)]
        yield from ((workload, found) for found in (*violations, *_missing_time(workload), *_missing_cpus(workload)))
    for name, cluster in plan.stack.clusters.items():
        own = list(totals.check(cluster.spec, plan.workloads_of(name)))
        yield from own
        if cluster.spec.pooled:
            known = {(workload.full_name, found.rule) for workload, found in own}
            pool = [workload for workload in plan.workloads if workload.cluster.spec.pool == cluster.spec.pool]
            # The first release counted each entry by itself.
            for workload, found in totals.check(cluster.spec, pool):
                if (workload.full_name, found.rule) not in known:
                    message = f"{found.message} That limit is `{name}`'s, and counts all entries for its namespace."
                    yield workload, replace(found, message=message, only_warns=True)


def _of_its_request(workload: AnyWorkload, cluster: Cluster) -> list[Violation]:
    request = workload.whole_request
    if cluster is not workload.cluster.spec:
        request = complete(
            replace(request, queue=request.queue if request.queue in cluster.queues or not cluster.queues else None),
            cluster,
        )
    is_more = (request.cpus, request.memory_mib) != (workload.request.cpus, workload.request.memory_mib)
    return [
        replace(found, fix=f"{found.fix} The containers in `pod` count too, so leave them their part.")
        if workload.spec.pod and is_more and found.key in ("cpus", "memory")
        else found
        for found in check_request(request, cluster)
    ]


def _of_the_profiles(plan: Plan) -> Iterator[tuple[AnyWorkload, Violation]]:
    for profile in (entry.spec for entry in plan.stack.profiles):
        bound = [workload for workload in plan.workloads if workload.cluster.spec.kind == profile.kind]
        each = [(workload, found) for workload in bound for found in _of_its_request(workload, profile)]
        for workload, found in (*each, *totals.check(profile, bound)):
            yield workload, waivers.waived(found, profile.waive)


def _without_effect(plan: Plan) -> Iterator[Finding]:
    for entry in plan.stack.clusters.values():
        for each in loosened(entry.spec.profile, entry.spec) if entry.spec.profile else ():
            if each.after != "none" and each.key[0] in entry.spec.model_fields_set and each.key[0] != "unconfirmed":
                cause = f"cluster `{entry.name}` allows more than the project's profile, which still holds: {each}."
                yield entry.origin.at(*each.key).warning(
                    "overridden-limit", cause, "Remove it, or ask for the profile to be changed."
                )


def _origin(workload: AnyWorkload, found: Violation) -> Origin:
    """An inherited directive or variable is reported on the line where the cluster sets it."""
    key, _, name = found.key.partition(".")
    if key == "array" and getattr(workload.spec, "sweep", None):
        key = "sweep"
    if workload.script and key == "script":
        return workload.script.origin.at(int(name))
    if workload.script and found.key in workload.script.request.lines:
        return workload.origin.at(*found.key.split(".", 1))
    for owner in (workload, workload.cluster) if name and key != "image" else ():
        for written in getattr(owner.spec, key):
            if written.lstrip("-") == name.lstrip("-"):
                return owner.origin.at(key, written)
    return workload.origin.at(key)


def _missing_time(workload: AnyWorkload) -> Iterator[Violation]:
    spec, request = workload.spec, workload.request
    if isinstance(spec, JobSpec) and not spec.script and spec.time is None and spec.queue is None and request.time_s:
        message = (
            f"gives no time, so it goes to `{request.queue}` and is stopped after {format_duration(request.time_s)}."
        )
        yield Violation("missing-time", "time", message, "Add `time:` with the longest it may run.")


def _missing_cpus(workload: AnyWorkload) -> Iterator[Violation]:
    """A scheduler gives such a job one CPU, on which its GPU would mostly wait."""
    request, cluster = workload.request, workload.cluster.spec
    node = cluster.queue_or_cluster(request.queue).node
    if not isinstance(cluster, SchedulerKeys) or workload.script or request.cpus or holds_whole_nodes(request, cluster):
        return
    if request.gpus and node.gpus and node.cpus and (share := node.cpus // node.gpus * request.gpus) > 1:
        message = f"asks for no CPUs, so it may get only one of a node's {node.cpus:g}."
        memory = node.memory and not request.memory_mib and format_memory(node.memory // node.gpus * request.gpus)
        fix = f"Its GPUs' share is `cpus: {share:g}`" + (f" and `memory: {memory}`" if memory else "")
        yield Violation("missing-cpus", "gpus", message, f"{fix}. Add that, or give the cluster a `per_gpu`.")
