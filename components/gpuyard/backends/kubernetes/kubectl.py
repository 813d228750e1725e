"""Talking to one namespace through kubectl, which knows every way there is to log in."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import UnreachableError

REQUEST_TIMEOUT_S = 20
KubernetesObject = dict[str, Any]


class AlreadyExistsError(GpuyardError):
    pass


def selector_text(labels: dict[str, str]) -> str:
    return "--selector=" + ",".join(f"{name}={value}" for name, value in labels.items())


@dataclass(frozen=True)
class Kubectl:
    context: str | None = None
    namespace: str | None = None

    def command(self, *arguments: str) -> list[str]:
        if not shutil.which("kubectl"):
            fix = "Install it: https://kubernetes.io/docs/tasks/tools/"
            raise GpuyardError("A Kubernetes cluster needs the `kubectl` command, which is missing.", fix)
        scope = {"context": self.context, "namespace": self.namespace}
        return ["kubectl", *(f"--{name}={value}" for name, value in scope.items() if value), *arguments]

    def run(self, *arguments: str, feed: str = "") -> str:
        command = self.command(f"--request-timeout={REQUEST_TIMEOUT_S}s", *arguments)
        done = subprocess.run(command, input=feed, capture_output=True, errors="replace", check=False)
        if done.returncode == 0:
            return done.stdout
        said = (done.stderr.strip().splitlines() or ["kubectl failed"])[-1]
        if "(AlreadyExists)" in said:
            raise AlreadyExistsError(f"Kubernetes says: {said}", "Remove that object, if it is yours.")
        if any(sign in done.stderr for sign in ("from server", "doesn't have a resource type", " is invalid")):
            fix = "Check the cluster's `namespace` and `ingress` keys, and your rights there."
            raise GpuyardError(f"Kubernetes says: {said}", fix)
        fix = "Check KUBECONFIG, the cluster's `context`, and your network or VPN."
        raise UnreachableError(f"Kubernetes can't be reached: {said}", fix)

    def get(self, *arguments: str) -> list[KubernetesObject]:
        """An object that doesn't exist is left out of the result."""
        found = json.loads(self.run("get", "--ignore-not-found", "--output=json", *arguments) or '{"items": []}')
        return list(found.get("items", [found]))

    def create(self, *manifests: KubernetesObject) -> list[KubernetesObject]:
        """Creates the objects in order, and returns each one's `metadata` as the API server has completed it."""
        if not manifests:
            return []
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        # The API server validates too, and kubectl's own check would download its whole schema.
        options = ("--filename=-", "--validate=false", '--output=jsonpath={.metadata}{"\\n"}')
        return [{"metadata": json.loads(line)} for line in self.run("create", *options, feed=listed).splitlines()]

    @cached_property
    def _settings(self) -> KubernetesObject:
        return dict(json.loads(self.run("config", "view", "--minify", "--output=json")))

    def server(self) -> str:
        """Reads the API server's address from the kubeconfig, without asking the cluster."""
        return str(self._settings["clusters"][0]["cluster"]["server"])

    def resolved_namespace(self) -> str:
        return self.namespace or str(self._settings["contexts"][0]["context"].get("namespace", "default"))
