"""The versions of a stack's code in a namespace, and which of them are still needed."""

import base64
from collections.abc import Collection
from dataclasses import dataclass

from gpuyard.backends.kubernetes import code, names, ownership
from gpuyard.backends.kubernetes.kubectl import AlreadyExistsError, Kubectl, KubernetesObject, selector_text
from gpuyard.backends.kubernetes.run_state import runs_in
from gpuyard.findings import GpuyardError


@dataclass(frozen=True)
class Unused:
    free: list[str]
    held: list[str]
    """By a run that is queued or running."""


@dataclass(frozen=True)
class CodeStore:
    kubectl: Kubectl
    stack_label: str

    def has(self, name: str) -> bool:
        found = self.kubectl.get(f"configmap/{name}")
        if strangers := ownership.foreign(found, self.stack_label):
            raise GpuyardError(f"The code can't be stored: {ownership.describe(strangers)}.", "Have it removed.")
        return bool(found)

    def put(self, name: str, archive: bytes) -> None:
        metadata = {"name": name, "labels": names.stack_labels(self.stack_label) | {names.ROLE_LABEL: "code"}}
        body = {"immutable": True, "binaryData": {code.KEY: base64.b64encode(archive).decode()}}
        try:
            self.kubectl.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **body})
        except AlreadyExistsError:
            self.has(name)

    def unused(self, keep: Collection[str] = ()) -> Unused:
        ours = {names.STACK_LABEL: self.stack_label}
        listed = self.kubectl.run(
            "get", "configmaps", "--output=name", selector_text(ours | {names.ROLE_LABEL: "code"})
        )
        spare = {line.partition("/")[2] for line in listed.split()} - {*keep}
        found = self.kubectl.get("cronjobs,deployments,jobs,pods", selector_text(ours)) if spare else []
        declared = [o for o in found if o["kind"] in ("CronJob", "Deployment")]
        spare -= {name for o in declared if not o["metadata"].get("deletionTimestamp") for name in _code_of(o)}
        live = [point.job for run in runs_in(found) if run.verdict().is_live for point in run.points]
        held = spare & {name for job in live for name in _code_of(job)}
        return Unused(sorted(spare - held), sorted(held))

    def remove(self, versions: Collection[str]) -> None:
        if versions:
            self.kubectl.run("delete", "configmaps", *versions, "--ignore-not-found")


def _code_of(user: KubernetesObject) -> list[str]:
    pod = user["spec"].get("jobTemplate", user)["spec"]["template"]["spec"]
    return [volume["configMap"]["name"] for volume in pod.get("volumes", []) if "configMap" in volume]
