"""Checks a workload's keys against the capabilities of its cluster's kind, so none is silently dropped."""

from collections.abc import Iterator

from gpuyard import kinds
from gpuyard.findings import Finding
from gpuyard.plan.model import AnyWorkload
from gpuyard.spec.capabilities import IGNORED_WITHOUT_PODS, fix_among
from gpuyard.spec.cluster import model_of


def check(workload: AnyWorkload) -> Iterator[Finding]:
    cluster, kind = workload.cluster.spec, workload.request.kind
    capabilities = cluster.capabilities
    if kind not in capabilities.honoured:
        others = (model_of(name).capabilities for name in kinds.KINDS)
        cause = f"{workload.subject} needs {' or '.join(other.title for other in others if kind in other.honoured)}."
        fix = "Make it a job with `ports`, and reach it with `gpuyard open`."
        yield workload.origin.at("cluster").error("unsupported", cause, fix)
        return
    written = workload.script.overridden if workload.script else (workload.notebook or workload.spec).model_fields_set
    for key in sorted(written - {*capabilities.honoured[kind].split()}):
        origin, subject = workload.origin.at(key), f"{workload.subject}: `{key}`"
        if fix_if_ignored := fix_among((*capabilities.ignored, IGNORED_WITHOUT_PODS), kind, key):
            yield origin.warning("unsupported", f"{subject} has no effect on a {cluster.kind} cluster.", fix_if_ignored)
        else:
            fix = fix_among(capabilities.refused, kind, key) or "Remove it."
            yield origin.error("unsupported", f"{subject} can't be done on a {cluster.kind} cluster.", fix)
