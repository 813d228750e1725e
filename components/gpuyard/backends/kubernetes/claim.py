"""A stack's claim to its label in a namespace. Two people's stacks of one name would have the same label."""

import json
import sys
from dataclasses import dataclass, replace
from functools import cache

from gpuyard.backends.kubernetes import names
from gpuyard.backends.kubernetes.kubectl import AlreadyExistsError, Kubectl, selector_text
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Identity
from gpuyard.storage.claim import GIVE_UP, OTHER_FILE


@dataclass(frozen=True)
class Claim:
    """The claim is a ConfigMap that holds the stack's fingerprint. `claimed_as` is the fingerprint in the state."""

    kubectl: Kubectl
    stack_label: str
    fingerprint: str

    @property
    def name(self) -> str:
        return names.claim_of_the_stack(self.stack_label)

    def confirm(self, claimed_as: str | None) -> bool:
        """Returns whether the claim exists, and raises if it is another stack's."""
        held = [found.get("data", {}).get("fingerprint", "") for found in self.kubectl.get(f"configmap/{self.name}")]
        if held and held[0] not in (self.fingerprint, claimed_as):
            namespace = self.kubectl.namespace
            cause = f"The namespace {namespace} is used by another stack named {self.stack_label}, {OTHER_FILE}."
            other = "Set `gpuyard:owner` to give your names a prefix." if claimed_as is None else GIVE_UP
            fix = f"If its objects are yours, take them over: kubectl -n {namespace} delete configmap {self.name}"
            raise GpuyardError(f"{cause} It was left alone.", f"{other} {fix}")
        return bool(held)

    def take(self, claimed_as: str | None) -> None:
        data = {"data": {"fingerprint": self.fingerprint}}
        metadata = {"name": self.name, "labels": names.stack_labels(self.stack_label)}
        try:
            self.kubectl.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **data})
        except AlreadyExistsError:
            self.confirm(claimed_as)
            self.kubectl.run("patch", "configmap", self.name, "--type=merge", f"--patch={json.dumps(data)}")

    def release(self) -> None:
        """The claim stays while the stack has volumes, which another stack of its name would otherwise adopt."""
        ours = selector_text({names.STACK_LABEL: self.stack_label})
        if not self.kubectl.run("get", "persistentvolumeclaims,cronjobs,deployments", "--output=name", ours).strip():
            self.kubectl.run("delete", "configmap", self.name, "--ignore-not-found")


def after_a_rename(kubectl: Kubectl, identity: Identity) -> GpuyardError | None:
    """`pulumi stack rename` keeps the stack's file, and so its fingerprint. So does a copy of that file."""
    claims = f"--selector={names.MANAGER_LABEL}=gpuyard,!{names.ROLE_LABEL},!{names.WORKLOAD_LABEL}"
    for claim in kubectl.get("configmaps", claims):
        label = claim["metadata"]["labels"].get(names.STACK_LABEL, "")
        start = names.label_value(str(replace(identity, stack="x", first_name=None)))[:-1]
        name = label.removeprefix(start).rpartition("-")[0]
        is_ours = claim.get("data", {}).get("fingerprint") == identity.fingerprint and label != names.stack_label(
            identity
        )
        if is_ours and names.stack_label(replace(identity, first_name=name)) == label:
            cause = f"This stack's file made the objects and runs of the stack `{name}`."
            return GpuyardError(cause, f"If it was renamed, add `gpuyard:renamed_from: {name}` to its `config`.")
    return None


@cache
def warn_of_a_rename(kubectl: Kubectl, identity: Identity) -> None:
    if found := after_a_rename(kubectl, identity):
        print(f"warning: {found}", file=sys.stderr)
