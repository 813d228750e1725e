"""The rules of a site. The program, `gpuyard check` and the policy pack all apply these."""

from collections.abc import Iterator

from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import AnyWorkload, Plan, Request
from gpuyard.rules import compatibility, gpu_choice, hygiene, queues, ratios, site, totals, waivers
from gpuyard.rules.cost import holds_whole_nodes
from gpuyard.rules.violation import RULES, Violation, soften_unconfirmed
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.limits import SchedulerKeys
from gpuyard.spec.units import format_duration, format_memory
from gpuyard.spec.workloads import JobSpec

__all__ = ["RULES", "Violation", "check_plan", "check_request"]
_REQUEST_RULES = (ratios, queues, gpu_choice, compatibility, site)


def check_request(request: Request, cluster: Cluster) -> list[Violation]:
    return [soften_unconfirmed(found, cluster) for rules in _REQUEST_RULES for found in rules.check(request, cluster)]


def check_plan(plan: Plan) -> Iterator[Finding]:
    used: set[tuple[str, str]] = set()
    for workload, found in _violations(plan):
        own, cluster = workload.spec.waive, workload.cluster
        owner = f"{workload.request.kind} `{workload.name}`" if found.rule in own else f"cluster `{cluster.name}`"
        used.add((owner, found.rule))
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
        violations = [*check_request(workload.request, workload.cluster.spec), *hygiene.check(workload)]
        yield from ((workload, found) for found in (*violations, *_missing_time(workload), *_missing_cpus(workload)))
    for name, cluster in plan.stack.clusters.items():
        yield from totals.check(cluster.spec, plan.workloads_of(name))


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
