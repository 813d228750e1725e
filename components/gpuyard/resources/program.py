"""Declares the resources of the selected stack's file, and of what a Python program adds to it."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

import pulumi

from gpuyard import pulumi_internals
from gpuyard.findings import Finding, GpuyardError, InputError, errors_in
from gpuyard.interfaces.backend import backend_of
from gpuyard.offline import checked_plan
from gpuyard.plan.left_out import OFFLINE_VARIABLE, how_to_go_on, is_offline, left_out
from gpuyard.plan.model import Plan, W, Workload
from gpuyard.plan.order import parents_first, parents_of
from gpuyard.remote.transport import UnreachableError
from gpuyard.resources import process
from gpuyard.resources.cluster import ClusterResources, DeclaredJob, Shared
from gpuyard.resources.components import IMAGE, JOB, NOTEBOOK, SERVICE, component
from gpuyard.resources.data import declare_source
from gpuyard.resources.image import PushedImage
from gpuyard.resources.registries import Registries
from gpuyard.resources.secrets import read_secrets
from gpuyard.rules.cost import cost_of
from gpuyard.spec.include import PREFIX, SHARED_SECTIONS
from gpuyard.spec.project import StackFile, find_stack
from gpuyard.spec.text_file import shown
from gpuyard.spec.written_in_python import Call, write_record

# The root resources of the stacks that are declared. Under the Automation API, one process runs many programs.
_declared_stacks: WeakSet[pulumi.Resource] = WeakSet()


@dataclass
class Program:
    """What a Python program adds to the stack file. Its workloads go by their full names."""

    calls: list[Call] = field(default_factory=list)
    images: dict[str, pulumi.ComponentResource] = field(default_factory=dict)
    data: dict[str, pulumi.ComponentResource] = field(default_factory=dict)
    workloads: dict[str, pulumi.ComponentResource] = field(default_factory=dict)
    secrets: dict[str, dict[str, pulumi.Output[str]]] = field(default_factory=dict)
    passwords: dict[str, pulumi.Output[str]] = field(default_factory=dict)
    reworded: Callable[[Finding], Finding] = lambda finding: finding


@dataclass
class Declared:
    images: dict[str, PushedImage]
    data: dict[str, dict[str, Any]]
    jobs: dict[str, DeclaredJob] = field(default_factory=dict)
    urls: dict[str, pulumi.Input[str] | None] = field(default_factory=dict)

    def pushed(self, image: str) -> PushedImage | None:
        """If the image goes to several registries or platforms, this returns the first by name."""
        return next((self.images[name] for name in sorted(self.images) if name.startswith(f"{image}@")), None)


def declare_stack() -> None:
    """A project's __main__.py calls only this."""
    process.take_over()
    try:
        declare(find_stack(pulumi.get_stack()), Program())
    except GpuyardError as error:
        pulumi.log.error(str(error))
        sys.exit(process.ALREADY_REPORTED)


def declare(file: StackFile, program: Program) -> Declared:
    """Nothing reaches a cluster until the whole stack has passed every rule."""
    _only_once()
    if is_offline() and not pulumi.runtime.is_dry_run():
        raise GpuyardError(f"{OFFLINE_VARIABLE} is only for a preview.", "Unset it.")
    plan = checked_plan(file, program.calls)
    # A runner lacks the .env files that Git doesn't hold. The review has reported any other file that is missing.
    _report(program.reworded(each) for each in plan.findings if not (is_offline() and each.rule == "missing-file"))
    _confirm_same_config(plan)
    plan.jobs = [_with_secrets(job, program) for job in plan.jobs]
    plan.servers = [_with_secrets(server, program) for server in plan.servers]
    secrets = read_secrets(plan, program.passwords)
    shared = Shared(plan, Registries(plan, secrets, program.passwords), secrets, {})
    used = {workload.cluster.name: workload.cluster for workload in plan.workloads}
    used |= {name: entry for name, entry in plan.stack.clusters.items() if entry.spec.has_resources_of_its_own}
    clusters = {name: backend_of(entry.spec.kind).resources(entry, shared) for name, entry in sorted(used.items())}
    _report(program.reworded(finding) for cluster in clusters.values() for finding in _survey(cluster))
    with pulumi_internals.no_source_positions():
        declared = _resources(shared, clusters, program)
    _show(plan, declared, program)
    pulumi_internals.wait_in_linear_time()
    if not pulumi.runtime.is_dry_run():
        try:
            write_record(file, program.calls)
        except GpuyardError as error:
            pulumi.log.warn(str(error))
    return declared


def _survey(cluster: ClusterResources) -> list[Finding]:
    try:
        return [] if cluster.name in left_out() or is_offline() else cluster.survey()
    except UnreachableError as error:
        raise UnreachableError(error.cause, f"{error.fix}\n  {how_to_go_on(cluster.name)}") from None


def _only_once() -> None:
    """A second plan would take the first one's containers and images for leftovers."""
    if (root := pulumi.runtime.get_root_resource()) in _declared_stacks:
        fix = "Put everything in one `with gpuyard.stack():`. It declares the stack file too."
        raise GpuyardError("This program declares its GPU work twice.", fix)
    if root:
        _declared_stacks.add(root)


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


def _with_secrets(workload: Workload[W], program: Program) -> Workload[W]:
    return replace(workload, own_secrets={**workload.own_secrets, **program.secrets.get(workload.full_name, {})})


def _resources(shared: Shared, clusters: dict[str, ClusterResources], program: Program) -> Declared:
    plan, declared = shared.plan, Declared(shared.images, shared.data)
    pulled_in = [place for cluster in clusters.values() if (place := cluster.where_runs_pull())]
    for name, image in plan.images.items():
        parent = program.images.get(image.recipe.name) or component(IMAGE, image.name)
        shared.images[name] = PushedImage(image, plan.identity, shared.registries, pulled_in, parent)
    for name, data in {each.name: each for workload in plan.workloads for each in workload.data}.items():
        provider = shared.registries.provider if data.spec.huggingface else None
        shared.data[name] = declare_source(data, shared.secrets, provider, program.data.get(name))
    for job in parents_first(plan.jobs):
        cluster = clusters[job.cluster.name]
        parent = program.workloads.get(job.full_name) or component(JOB, job.full_name, cluster.aliases(job))
        runs = [run for name in parents_of(job) if (run := declared.jobs[name].run_id) is not None]
        declared.jobs[job.full_name] = cluster.job(job, parent, runs)
    for server in plan.servers:
        cluster, token = clusters[server.cluster.name], NOTEBOOK if server.request.kind == "notebook" else SERVICE
        parent = program.workloads.get(server.full_name) or component(token, server.full_name, cluster.aliases(server))
        declared.urls[server.full_name] = cluster.server(server, parent)
    for cluster in clusters.values():
        cluster.finish()
    # A stack file's components are left out: they have no outputs, and each call makes Pulumi write its state.
    for own in (*program.images.values(), *program.data.values(), *program.workloads.values()):
        own.register_outputs({})
    return declared


def _show(plan: Plan, declared: Declared, program: Program) -> None:
    """Only what the stack file declares is exported: a program chooses its own outputs."""
    outputs: dict[str, dict[str, Any]] = {name: {} for name in ("images", "urls", "scripts", "runs", "costs")}
    for name, image in plan.images.items():
        if image.recipe.name not in program.images:
            outputs["images"][name] = declared.images[name].reference
    for workload in plan.workloads:
        cost = (amount := cost_of(workload)) and f"at most {amount} a run"
        if own := program.workloads.get(workload.full_name):
            if cost:
                pulumi.log.info(f"It costs {cost}.", own)
            continue
        name = workload.shown_name
        outputs["costs"][name], outputs["urls"][name] = cost, declared.urls.get(workload.full_name)
        if job := declared.jobs.get(workload.full_name):
            outputs["scripts"][name], outputs["runs"][name] = job.script, job.run_id
    for name, values in outputs.items():
        if known := {key: value for key, value in values.items() if value is not None}:
            pulumi.export(name, known)
