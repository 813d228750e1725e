"""From the selected stack's file to its resources."""

import json
import sys
from collections.abc import Iterable
from typing import Any

import pulumi

from gpuyard.backends.render import checked_plan
from gpuyard.findings import Finding, GpuyardError, InputError, errors_in
from gpuyard.plan.model import Plan
from gpuyard.plan.order import parents_first, parents_of
from gpuyard.resources.batch_cluster import BatchCluster
from gpuyard.resources.cluster import ClusterResources, Shared
from gpuyard.resources.image import Image
from gpuyard.resources.job import Job
from gpuyard.resources.kubernetes_cluster import KubernetesCluster
from gpuyard.resources.podman_cluster import PodmanCluster
from gpuyard.resources.registries import Registries
from gpuyard.resources.secrets import read_secrets
from gpuyard.resources.server import Notebook, Service
from gpuyard.rules.cost import cost_of
from gpuyard.spec.include import PREFIX, SHARED_SECTIONS
from gpuyard.spec.project import find_stack
from gpuyard.spec.text_file import shown

# Tells Pulumi that the program has already said what is wrong.
_ALREADY_REPORTED = 32
_KINDS: dict[str, type[ClusterResources]] = {
    "kubernetes": KubernetesCluster,
    "slurm": BatchCluster,
    "pbs": BatchCluster,
    "podman": PodmanCluster,
}


def declare_stack() -> None:
    """The whole of a project's program. Nothing is declared until the stack has passed every rule."""
    try:
        plan = checked_plan(find_stack(pulumi.get_stack()))
        _report(plan.findings)
        _confirm_same_config(plan)
        _declare(plan)
    except GpuyardError as error:
        pulumi.log.error(str(error))
        sys.exit(_ALREADY_REPORTED)


def _report(findings: Iterable[Finding]) -> None:
    findings = list(findings)
    for finding in findings:
        if finding.severity == "warning":
            pulumi.log.warn(str(finding))
    if errors := errors_in(findings):
        raise InputError(*errors)


def _confirm_same_config(plan: Plan) -> None:
    """The file is read for its line numbers, so it must be the one that Pulumi was given."""
    for key in SHARED_SECTIONS:
        given = json.loads(pulumi.runtime.get_config(PREFIX + key) or "{}") or {}
        if set(given) != set(plan.stack.own_config.get(PREFIX + key) or ()):
            cause = f"Pulumi's `{PREFIX}{key}` is not the one in {shown(plan.stack.file.path)}."
            raise GpuyardError(cause, "Write it in that file: --config-file and environments are not read.")


def _declare(plan: Plan) -> None:
    secrets = read_secrets(plan)
    shared = Shared(plan, Registries(plan, secrets), secrets, {})
    used = {workload.cluster.name: workload.cluster for workload in plan.workloads}
    clusters = {name: _KINDS[entry.spec.kind](entry, shared) for name, entry in sorted(used.items())}
    _report(finding for cluster in clusters.values() for finding in cluster.survey())

    shared.images.update({name: Image(image, plan.identity, shared.registries) for name, image in plan.images.items()})
    jobs: dict[str, Job] = {}
    for job in parents_first(plan.jobs):
        jobs[job.full_name] = Job(job, clusters[job.cluster.name], [jobs[parent] for parent in parents_of(job)])
    urls = {}
    for server in plan.servers:
        component = Notebook if server.request.kind == "notebook" else Service
        urls[server.shown_name] = component(server, clusters[server.cluster.name]).url
    for cluster in clusters.values():
        cluster.finish()
    outputs: dict[str, dict[str, Any]] = {
        "images": {name: image.reference for name, image in shared.images.items()},
        "urls": urls,
        "scripts": {job.shown_name: jobs[job.full_name].script for job in plan.jobs},
        "runs": {job.shown_name: jobs[job.full_name].run_id for job in plan.jobs},
        "costs": {w.shown_name: f"at most {cost} a run" for w in plan.workloads if (cost := cost_of(w))},
    }
    for name, values in outputs.items():
        if known := {key: value for key, value in values.items() if value is not None}:
            pulumi.export(name, known)
