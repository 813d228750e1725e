"""The versions of a stack's code in a namespace."""

import base64
from dataclasses import dataclass

from gpuyard.backends.kubernetes import code, names, ownership
from gpuyard.backends.kubernetes.kubectl import AlreadyExistsError, Kubectl
from gpuyard.findings import GpuyardError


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
