"""The offline face of all back ends: checking a stack file, and the text that it would put on clusters."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from gpuyard import rules, shell
from gpuyard.backends.kubernetes import checks as kubernetes_checks
from gpuyard.backends.kubernetes import manifests
from gpuyard.backends.slurm import checks as slurm_checks
from gpuyard.backends.slurm import script as slurm_script
from gpuyard.findings import Finding, InputError, errors_in, in_file_order
from gpuyard.plan.model import AnyWorkload, Plan
from gpuyard.plan.planner import make_plan
from gpuyard.spec.cluster import BatchKeys, Cluster, Kind, KubernetesKeys
from gpuyard.spec.project import StackFile
from gpuyard.spec.stack import Entry


@dataclass(frozen=True)
class Backend:
    foreign_keys: Iterable[str]
    """Keys of a cluster that mean nothing on this kind."""
    check: Callable[[Plan], Iterable[Finding]]


BACKENDS: dict[Kind, Backend] = {
    "kubernetes": Backend((*BatchKeys.model_fields, "queues", "needs_account"), kubernetes_checks.check),
    "slurm": Backend(KubernetesKeys.model_fields, slurm_checks.check),
}


def checked_plan(file: StackFile) -> Plan:
    """The plan, with every finding: the file's, the site's rules', and each back end's."""
    plan = make_plan(file)
    findings = [*plan.findings, *rules.check_plan(plan)]
    for cluster in plan.stack.clusters.values():
        findings += _foreign_keys(cluster)
    for workload in plan.workloads:
        findings += _unexpanded_values(workload)
    for backend in BACKENDS.values():
        findings += backend.check(plan)
    plan.findings = in_file_order(findings)
    return plan


def valid_plan(file: StackFile) -> Plan:
    plan = checked_plan(file)
    if errors := errors_in(plan.findings):
        raise InputError(*errors)
    return plan


def render_offline(plan: Plan) -> dict[str, str]:
    """Texts by relative path. What only a cluster knows, and every secret, is a marked stand-in."""
    files = {f"{s.cluster.name}/{s.name}.yaml": manifests.offline_yaml(s) for s in plan.servers}
    return files | {f"{job.cluster.name}/{job.name}.sh": slurm_script.offline(job) for job in plan.jobs}


def _foreign_keys(cluster: Entry[Cluster]) -> Iterator[Finding]:
    kind = cluster.spec.kind
    for key in cluster.spec.model_fields_set.intersection(BACKENDS[kind].foreign_keys):
        cause = f"cluster `{cluster.name}`: `{key}` means nothing on a {kind} cluster."
        yield cluster.origin.at(key).error("unsupported", cause, "Remove it.")


def _unexpanded_values(workload: AnyWorkload) -> Iterator[Finding]:
    for name, value in workload.env.items():
        owner = workload if name in workload.spec.env else workload.cluster
        origin = owner.origin.at("env", name)
        if name in workload.spec.secrets:
            cause = f"{workload.subject} has {name} both in `env` and in `secrets`."
            yield origin.error("invalid-value", cause, "Keep one of the two.")
        elif (meant := shell.with_braces(value)) != value:
            cause = f"`env.{name}` is passed on as it is written: only ${{NAME}} expands."
            yield origin.warning("unexpanded-value", cause, f"If it should expand, write {meant}")
