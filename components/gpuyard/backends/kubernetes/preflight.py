"""Looking at a namespace before anything in it is changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuyard.backends.kubernetes import admission, data, names, ownership
from gpuyard.backends.kubernetes.claim import after_a_rename
from gpuyard.backends.kubernetes.cluster import KubernetesCluster
from gpuyard.backends.kubernetes.conforming import Demands
from gpuyard.backends.kubernetes.job_manifests import VERSION_ANNOTATION
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.objects import Manifest
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.backends.kubernetes.run_state import runs_in
from gpuyard.findings import Finding, Origin
from gpuyard.plan.model import AnyWorkload, Plan


@dataclass
class LiveNamespace:
    findings: list[Finding] = field(default_factory=list)
    retired: dict[str, KubernetesObject] = field(default_factory=dict)
    """The stack owns these Deployments, by name, but no longer declares them."""
    stopped: set[str] = field(default_factory=set)
    """These workloads were stopped on purpose."""
    deployments: dict[str, KubernetesObject] = field(default_factory=dict)
    """This has each server's Deployment as it is now."""
    versions: dict[str, str | None] = field(default_factory=dict)
    """This has the version of each job's CronJob."""
    demands: Demands = field(default_factory=Demands)
    code: set[str] = field(default_factory=set)
    """The Deployments mount these ConfigMaps now."""
    clusters: dict[str, set[str]] = field(default_factory=dict)
    """This has the names that each workload's cluster had when its objects were last written."""


def survey(kubectl: Kubectl, plan: Plan, declared: Sequence[tuple[AnyWorkload, Manifest]]) -> LiveNamespace:
    stack_label, seen = names.stack_label(plan.identity), LiveNamespace()
    wanted = {ownership.address(manifest): (workload, manifest) for workload, manifest in declared}
    for found in ownership.existing(kubectl, list(wanted)):
        workload, manifest = wanted[ownership.address(found)]
        if ownership.foreign([found], stack_label):
            cause = f"{workload.subject}: {ownership.describe([found])}. It was left alone."
            fix = (
                "Rename the workload, or set `gpuyard:owner` to give your names a prefix. If the object is yours, "
                f"hand it over: kubectl -n {kubectl.namespace} label --overwrite {ownership.address(found)} "
                f"{names.STACK_LABEL}={stack_label}"
            )
            seen.findings.append(workload.origin.error("not-ours", cause, fix))
            continue
        if found["kind"] == "PersistentVolumeClaim":
            seen.findings += _unchangeable(workload, found, manifest)
        elif cluster := ownership.label(found, names.CLUSTER_LABEL):
            seen.clusters.setdefault(workload.name, set()).add(cluster)
        if found["kind"] == "Deployment":
            seen.deployments[workload.name] = found
            volumes = found["spec"]["template"]["spec"].get("volumes", [])
            seen.code |= {volume["configMap"]["name"] for volume in volumes if "configMap" in volume}
        if found["kind"] == "CronJob":
            seen.versions[workload.name] = ownership.annotation(found, VERSION_ANNOTATION)
        if ownership.annotation(found, names.STOPPED_ANNOTATION):
            seen.stopped.add(workload.name)
    if any(found.rule == "not-ours" for found in seen.findings) and (renamed := after_a_rename(kubectl, plan.identity)):
        seen.findings = [
            declared[0][0].cluster.origin.error(
                "not-ours", renamed.cause, f"{renamed.fix} If it is a copy, set another `gpuyard:owner`."
            )
        ]
    seen.demands = admission.demands_on(kubectl, [manifest for _, manifest in declared])
    ours = kubectl.get("deployments,persistentvolumeclaims,jobs,pods", selector_text({names.STACK_LABEL: stack_label}))
    servers = {names.object_name(server) for server in plan.servers}
    seen.retired = {
        o["metadata"]["name"]: o for o in ours if o["kind"] == "Deployment" and o["metadata"]["name"] not in servers
    }
    claims, origin = [o for o in ours if o["kind"] == "PersistentVolumeClaim"], declared[0][0].cluster.origin
    seen.findings += [*_unused_claims(kubectl, plan, origin, claims), *_orphans(kubectl, plan, origin, ours)]
    return seen


def _size(claim: KubernetesObject) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def _unchangeable(workload: AnyWorkload, claim: KubernetesObject, wanted: Manifest) -> Iterator[Finding]:
    is_job = workload.request.kind == "job"
    origin = workload.cluster.origin.at("results") if is_job else workload.origin.at("storage")
    if parse_quantity(_size(wanted)) < parse_quantity(_size(claim)):
        cause = f"{workload.subject} has a volume of {_size(claim)} already, and a volume can't shrink."
        yield origin.error("volume-size", cause, f"Set its size to {_size(claim)}.")
    spec, asked, metadata = claim["spec"], wanted["spec"], claim["metadata"]
    delete = f"kubectl -n {metadata['namespace']} delete pvc {metadata['name']}"
    # A new class is for new volumes, but a claim that no class has served is of no use as it is.
    is_unserved = claim["status"].get("phase") == "Pending"
    other_class = is_unserved and asked.get("storageClassName") not in (None, spec.get("storageClassName"))
    if is_job and (spec["accessModes"] != asked["accessModes"] or other_class):
        cause = f"The volume `{metadata['name']}` exists, and its access mode and class can't change."
        yield origin.error("volume-kind", cause, f"Undo the change. Or fetch what it holds, and then: {delete}")
    elif asked.get("storageClassName") not in (None, spec.get("storageClassName")):
        cause = f"The volume `{metadata['name']}` stays in its class, {spec.get('storageClassName')}."
        fix = f"For a new one in {asked['storageClassName']}, copy its files off, stop what uses it, and: {delete}"
        yield origin.warning("volume-kind", cause, fix)


def _unused_claims(kubectl: Kubectl, plan: Plan, origin: Origin, claims: list[KubernetesObject]) -> Iterator[Finding]:
    here = (*plan.jobs_on(KubernetesCluster), *plan.servers_on(KubernetesCluster))
    used = {names.claim_name(server) for server in plan.servers if server.spec.storage}
    used |= {mount.volume.claim for workload in plan.workloads for mount in workload.mounts if mount.volume.claim}
    used |= {volume.claim for workload in here for volume in data.volumes_to_make(workload, True) if volume.claim}
    for claim in claims:
        if (name := claim["metadata"]["name"]) not in (
            *used,
            names.results_name(plan.identity),
            names.data_name(plan.identity),
        ):
            former = name.removeprefix(plan.identity.prefixed(""))
            cause = f"The volume `{name}` keeps the files of a workload that is no longer in the stack."
            fix = (
                f"To go on with them, give a notebook `storage: {{size: {_size(claim)}, of: {former}}}`. "
                f"To delete them for good: kubectl -n {kubectl.namespace} delete pvc {name}"
            )
            yield origin.warning("unused-volume", cause, fix)


def _orphans(kubectl: Kubectl, plan: Plan, origin: Origin, ours: list[KubernetesObject]) -> Iterator[Finding]:
    declared = {job.name for job in plan.jobs}
    for run in runs_in(ours):
        if run.name not in declared and (state := run.verdict()).is_live:
            cause = f"{run.name}@{run.id} is {state.state}, and its job is no longer in the stack."
            fix = (
                "It goes on, with its code and its secrets. To see it: "
                f"kubectl -n {kubectl.namespace} get jobs,pods -l {names.WORKLOAD_LABEL}={run.name}. "
                f"To end it: kubectl -n {kubectl.namespace} delete job {' '.join(state.scheduler_ids)}"
            )
            yield origin.warning("orphaned-run", cause, fix)
