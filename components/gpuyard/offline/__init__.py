"""The offline face of all back ends: checking a stack file, and the text that it would put on clusters."""

from collections.abc import Sequence

from gpuyard import rules
from gpuyard.backends.batch import checks as batch_checks
from gpuyard.backends.batch import script
from gpuyard.backends.hosts import checks as podman_checks
from gpuyard.backends.hosts import script as podman_script
from gpuyard.backends.kubernetes import checks as kubernetes_checks
from gpuyard.backends.kubernetes import job_manifests, manifests
from gpuyard.execution import layout
from gpuyard.findings import InputError, errors_in, in_file_order
from gpuyard.offline import checks, exposed_secrets
from gpuyard.plan.artifacts import Artifacts
from gpuyard.plan.model import Plan
from gpuyard.plan.planner import make_plan
from gpuyard.spec.project import StackFile
from gpuyard.spec.written_in_python import Call


def checked_plan(file: StackFile, calls: Sequence[Call] | None = None) -> Plan:
    """The plan, with every finding: the file's, the site's rules', and each back end's."""
    plan = make_plan(file, calls)
    findings = [*plan.findings, *rules.check_plan(plan)]
    for back_end in (checks, exposed_secrets, kubernetes_checks, batch_checks, podman_checks):
        findings += back_end.check(plan)
    plan.findings = in_file_order(findings)
    return plan


def valid_plan(file: StackFile) -> Plan:
    plan = checked_plan(file)
    if errors := errors_in(plan.findings):
        raise InputError(*errors)
    return plan


def render_offline(plan: Plan) -> dict[str, str]:
    """Texts by relative path. What only a cluster knows, and every secret, is a marked stand-in."""
    files = {f"{s.cluster.name}/{s.name}.yaml": manifests.offline_yaml(s) for s in plan.servers_on("kubernetes")}
    artifacts = Artifacts()
    for job in plan.jobs_on("kubernetes"):
        files[f"{job.cluster.name}/{job.name}.yaml"] = job_manifests.offline_yaml(job, artifacts)
    for job in (job for job in plan.jobs if job.cluster.spec.is_batch):
        folder = layout.stand_in(job.cluster.spec.dir)
        files[f"{job.cluster.name}/{job.name}.sh"] = script.render(job, artifacts.of(job), folder)
    for workload in (*plan.jobs_on("podman"), *plan.servers_on("podman")):
        facts = podman_script.stand_ins(workload)
        for rank in range(len(facts)):
            name = f"{workload.cluster.name}/{workload.name}{f'.{rank}' if rank else ''}.sh"
            files[name] = podman_script.render(workload, artifacts.of(workload), facts, rank)
    return files
