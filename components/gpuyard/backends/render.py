"""The offline face of all back ends: checking a stack file, and the text that it would put on clusters."""

from collections.abc import Iterator

from gpuyard import rules, shell
from gpuyard.backends.batch import checks as batch_checks
from gpuyard.backends.batch import layout, script
from gpuyard.backends.kubernetes import checks as kubernetes_checks
from gpuyard.backends.kubernetes import manifests
from gpuyard.findings import Finding, InputError, errors_in, in_file_order
from gpuyard.plan.artifacts import Artifacts
from gpuyard.plan.model import AnyWorkload, Plan
from gpuyard.plan.planner import make_plan
from gpuyard.spec.batch import BatchKeys
from gpuyard.spec.cluster import Cluster, Kind, KubernetesKeys
from gpuyard.spec.project import StackFile
from gpuyard.spec.stack import Entry

# The keys of a cluster that mean nothing on its kind.
_FOREIGN_KEYS: dict[Kind, set[str]] = {
    "kubernetes": {*BatchKeys.model_fields, "queues", "needs_account"},
    "slurm": {*KubernetesKeys.model_fields, "pbs"},
    "pbs": {*KubernetesKeys.model_fields, "cpus_directive"},
}


def checked_plan(file: StackFile) -> Plan:
    """The plan, with every finding: the file's, the site's rules', and each back end's."""
    plan = make_plan(file)
    findings = [*plan.findings, *rules.check_plan(plan)]
    for cluster in plan.stack.clusters.values():
        findings += _foreign_keys(cluster)
    for workload in plan.workloads:
        findings += _unexpanded_values(workload)
    findings += [*kubernetes_checks.check(plan), *batch_checks.check(plan)]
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
    artifacts = Artifacts()
    for job in plan.jobs:
        folder = layout.stand_in(job.cluster.spec.dir)
        files[f"{job.cluster.name}/{job.name}.sh"] = script.render(job, artifacts.of(job), folder)
    return files


def _foreign_keys(cluster: Entry[Cluster]) -> Iterator[Finding]:
    kind = cluster.spec.kind
    for key in cluster.spec.model_fields_set & _FOREIGN_KEYS[kind]:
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
