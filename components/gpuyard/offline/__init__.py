"""Checks a stack file and renders its scripts and manifests, for every back end and with no network."""

from collections.abc import Sequence

from gpuyard import rules
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import in_file_order
from gpuyard.interfaces.backend import backend_of
from gpuyard.offline import checks, exposed_secrets
from gpuyard.plan.model import Plan
from gpuyard.plan.planner import make_plan
from gpuyard.spec.project import StackFile
from gpuyard.spec.written_in_python import Call


def checked_plan(file: StackFile, calls: Sequence[Call] | None = None) -> Plan:
    """The plan, with every finding: the file's, the site's rules', and each back end's."""
    return checked(make_plan(file, calls))


def checked(plan: Plan) -> Plan:
    findings = [*plan.findings, *rules.check_plan(plan), *checks.check(plan), *exposed_secrets.check(plan)]
    in_use = (backend_of(cluster.spec.kind) for cluster in plan.stack.clusters.values())
    for backend in {type(backend): backend for backend in in_use}.values():
        findings += backend.check(plan)
    plan.findings = in_file_order(findings)
    return plan


def valid_plan(file: StackFile) -> Plan:
    plan = checked_plan(file)
    plan.raise_errors()
    return plan


def render_offline(plan: Plan) -> dict[str, str]:
    """Returns texts by relative path. Secrets, and values that only a cluster knows, are marked placeholders."""
    artifacts = Artifacts()
    of_clusters = {
        f"{cluster.name}/{name}": text
        for cluster in plan.stack.clusters.values()
        for name, text in backend_of(cluster.spec.kind).render_cluster(cluster, plan.identity).items()
    }
    return of_clusters | {
        f"{workload.cluster.name}/{name}": text
        for workload in plan.workloads
        for name, text in backend_of(workload.cluster.spec.kind).render(workload, artifacts).items()
    }
