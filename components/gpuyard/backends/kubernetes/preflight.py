"""Looking at a namespace before anything in it is changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuyard.backends.kubernetes import container, manifests, names, ownership
from gpuyard.backends.kubernetes.kubectl import Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.quantities import parse_quantity
from gpuyard.findings import Finding
from gpuyard.plan.model import Plan, Server


@dataclass(frozen=True)
class Survey:
    findings: list[Finding]
    retired: list[str]
    """The stack's Deployments that it no longer declares."""


def survey(kubectl: Kubectl, plan: Plan, servers: Sequence[tuple[Server, manifests.Known]]) -> Survey:
    stack_label = names.stack_label(plan.identity)
    wanted = {ownership.address(o): server for server, known in servers for o in manifests.every_object(server, known)}
    findings = []
    for found in ownership.existing(kubectl, list(wanted)):
        server = wanted[ownership.address(found)]
        if ownership.foreign([found], stack_label):
            cause = f"{server.subject}: {ownership.describe([found])}. It was left alone."
            fix = (
                "Rename the workload, or set `gpuyard:owner` to give your names a prefix. If the object is yours, "
                f"hand it over: kubectl -n {kubectl.namespace} label --overwrite {ownership.address(found)} "
                f"{names.STACK_LABEL}={stack_label}"
            )
            findings.append(server.origin.error("not-ours", cause, fix))
        elif found["kind"] == "PersistentVolumeClaim":
            findings += _shrunk(server, found)
    ours = kubectl.get("deployments,persistentvolumeclaims", selector_text({names.STACK_LABEL: stack_label}))
    declared = {names.object_name(server) for server in plan.servers}
    retired = [
        o["metadata"]["name"] for o in ours if o["kind"] == "Deployment" and o["metadata"]["name"] not in declared
    ]
    claims = [found for found in ours if found["kind"] == "PersistentVolumeClaim"]
    return Survey([*findings, *_unused_claims(kubectl, plan, servers[0][0], claims)], retired)


def _size(claim: KubernetesObject) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def _shrunk(server: Server, claim: KubernetesObject) -> Iterator[Finding]:
    assert server.spec.storage
    if parse_quantity(container.quantity(server.spec.storage.size)) < parse_quantity(_size(claim)):
        cause = f"{server.subject} has a volume of {_size(claim)} already, and a volume can't shrink."
        yield server.origin.at("storage").error("volume-size", cause, f"Set its size to {_size(claim)}.")


def _unused_claims(
    kubectl: Kubectl, plan: Plan, any_server: Server, claims: list[KubernetesObject]
) -> Iterator[Finding]:
    used = {names.claim_name(server) for server in plan.servers if server.spec.storage}
    used |= {mount.volume.claim for server in plan.servers for mount in server.mounts if mount.volume.claim}
    for claim in claims:
        if (name := claim["metadata"]["name"]) not in used:
            former = name.removeprefix(plan.identity.prefixed(""))
            cause = f"The volume `{name}` keeps the files of a workload that is no longer in the stack."
            fix = (
                f"To go on with them, give a notebook `storage: {{size: {_size(claim)}, of: {former}}}`. "
                f"To delete them for good: kubectl -n {kubectl.namespace} delete pvc {name}"
            )
            yield any_server.cluster.origin.warning("unused-volume", cause, fix)
