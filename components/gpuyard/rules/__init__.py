"""The rules of a site. The program, `gpuyard check` and the policy pack all apply these."""

from collections.abc import Iterator

from gpuyard.findings import Finding
from gpuyard.plan.model import AnyWorkload, Plan, Request
from gpuyard.rules import queues, ratios, traps
from gpuyard.rules.violation import RULES, Violation
from gpuyard.spec.limits import Limits
from gpuyard.spec.units import format_duration
from gpuyard.spec.workloads import Job

__all__ = ["RULES", "Violation", "check_plan", "check_request"]


def check_request(request: Request, limits: Limits) -> list[Violation]:
    return [*ratios.check(request, limits), *queues.check(request, limits)]


def check_plan(plan: Plan) -> Iterator[Finding]:
    for job in plan.jobs:
        yield from traps.check(job)
    first_of_name: dict[str, AnyWorkload] = {}
    for workload in plan.workloads:
        for found in check_request(workload.request, workload.cluster.spec):
            message = f"{workload.subject} {found.message}"
            yield workload.origin.at(found.key).finding(found.rule, found.severity, message, found.fix)
        yield from _unstated_time(workload)
        if (first := first_of_name.setdefault(workload.name, workload)).request.kind != workload.request.kind:
            cause = f"{workload.subject} has the name of the {first.request.kind} on line {first.origin.location.line}."
            yield workload.origin.error("duplicate-name", cause, "Rename one: commands find workloads by name.")


def _unstated_time(workload: AnyWorkload) -> Iterator[Finding]:
    spec, request = workload.spec, workload.request
    if isinstance(spec, Job) and spec.time is None and spec.queue is None and request.time_s:
        cause = (
            f"{workload.subject} gives no time, so it goes to `{request.queue}` "
            f"and is stopped after {format_duration(request.time_s)}."
        )
        yield workload.origin.warning("missing-time", cause, "Add `time:` with the longest it may run.")
