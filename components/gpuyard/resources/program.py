"""From the selected stack's file to its resources."""

import json
import sys
from collections.abc import Iterable, Mapping

import pulumi

from gpuyard.backends.render import checked_plan
from gpuyard.findings import Finding, GpuyardError, InputError, errors_in
from gpuyard.plan.model import BuiltImage, Plan
from gpuyard.plan.order import parents_first
from gpuyard.resources.batch_cluster import BatchCluster
from gpuyard.resources.image import Image
from gpuyard.resources.job import Job
from gpuyard.resources.kubernetes_cluster import KubernetesCluster
from gpuyard.resources.registries import Registries
from gpuyard.resources.secrets import read_secrets
from gpuyard.resources.server import Notebook, Service
from gpuyard.rules.cost import cost_of
from gpuyard.spec.include import PREFIX, SHARED_SECTIONS
from gpuyard.spec.project import find_stack
from gpuyard.spec.text_file import shown

# Tells Pulumi that the program has already said what is wrong.
_ALREADY_REPORTED = 32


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
    registries = Registries(plan, secrets)
    kubernetes = {
        name: KubernetesCluster(plan.stack.clusters[name]) for name in sorted({s.cluster.name for s in plan.servers})
    }
    _report(finding for cluster in kubernetes.values() for finding in cluster.survey(plan, registries))

    images = {name: Image(image, plan.identity, registries) for name, image in plan.images.items()}
    jobs = _declare_jobs(plan, registries, images, secrets)
    urls = {}
    for server in plan.servers:
        component = Notebook if server.request.kind == "notebook" else Service
        image = images[server.image.name] if isinstance(server.image, BuiltImage) else None
        urls[server.name] = component(server, kubernetes[server.cluster.name], image, registries, secrets).url
    outputs = {
        "images": {name: image.reference for name, image in images.items()},
        "urls": {name: url for name, url in urls.items() if url},
        "scripts": {name: job.script for name, job in jobs.items()},
        "runs": {name: job.run_id for name, job in jobs.items() if job.run_id is not None},
        "costs": {w.name: f"at most {cost} a run" for w in plan.workloads if (cost := cost_of(w))},
    }
    for name, values in outputs.items():
        if values:
            pulumi.export(name, values)


def _declare_jobs(
    plan: Plan, registries: Registries, images: Mapping[str, Image], secrets: Mapping[str, str]
) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for name in sorted({job.cluster.name for job in plan.jobs}):
        cluster = BatchCluster(plan.stack.clusters[name], plan, registries, images)
        here = parents_first(job for job in plan.jobs if job.cluster.name == name)
        for job in here:
            jobs[job.name] = Job(job, cluster, secrets, [jobs[parent] for parent in job.spec.after])
        cluster.tidy([jobs[job.name].file for job in here])
    return jobs
