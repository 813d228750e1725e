"""Talking to one namespace through kubectl, which knows every way there is to log in."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import UnreachableError

REQUEST_TIMEOUT_S = 20
KubernetesObject = dict[str, Any]
_PROMPT_S = 1
# These are kubectl's own log lines and warnings.
_NO_PROMPT = re.compile(rb"(?m)^([EIW]\d{4} |Warning: |Error from server).*\n?")


class AlreadyExistsError(GpuyardError):
    pass


def _error_in(errors: str) -> GpuyardError:
    said = (errors.strip().splitlines() or ["kubectl failed"])[-1]
    if "(AlreadyExists)" in said:
        return AlreadyExistsError(f"Kubernetes says: {said}", "Remove that object, if it is yours.")
    if "cannot support interactive mode" in errors:
        cause = "Kubernetes refused the login: the kubeconfig's plugin insists on a terminal, which Pulumi has none of."
        fix = (
            "Run `kubectl config set-credentials USER --exec-interactive-mode=IfAvailable`. It still asks when it must."
        )
        return UnreachableError(cause, fix)
    if any(sign in errors for sign in ("must be logged in", "(Unauthorized)", "getting credentials")):
        fix = "Your token may have expired. Log in again, as with `kubectl get pods`, or download a new kubeconfig."
        return UnreachableError(f"Kubernetes refused the login: {said}", fix)
    if any(sign in errors for sign in ("from server", "doesn't have a resource type", " is invalid")):
        fix = "Check the cluster's `namespace` and `ingress` keys, and your rights there."
        return GpuyardError(f"Kubernetes says: {said}", fix)
    fix = "Check KUBECONFIG, the cluster's `context`, and your network or VPN."
    return UnreachableError(f"Kubernetes can't be reached: {said}", fix)


def _write(stream: IO[bytes] | None, text: str) -> None:
    if stream:
        with suppress(BrokenPipeError), stream:
            stream.write(text.encode(errors="replace"))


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
        done = self.attempt(*arguments, feed=feed)
        if done.returncode:
            raise _error_in(done.stderr)
        return done.stdout

    def attempt(self, *arguments: str, feed: str = "") -> "subprocess.CompletedProcess[str]":
        """A login plugin asks its question on standard error and then waits, so that is shown if kubectl is slow."""
        command, shown = self.command(f"--request-timeout={REQUEST_TIMEOUT_S}s", *arguments), b""
        stdin = subprocess.PIPE if feed else None if os.isatty(0) else subprocess.DEVNULL
        with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            # After a timeout, `communicate` would not go on writing.
            threading.Thread(target=_write, args=(process.stdin, feed), daemon=True).start()
            process.stdin = None
            try:
                while process.returncode is None:
                    try:
                        output, errors = process.communicate(timeout=_PROMPT_S)
                    except subprocess.TimeoutExpired as slow:
                        said = _NO_PROMPT.sub(b"", slow.stderr or b"")
                        print(said[len(shown) :].decode(errors="replace"), end="", file=sys.stderr, flush=True)
                        shown = said
            finally:
                process.kill()
        return subprocess.CompletedProcess(
            command, process.returncode, output.decode(errors="replace"), errors.decode(errors="replace")
        )

    def raw(self, path: str) -> Any:
        """Returns None for what isn't there."""
        done = self.attempt("get", f"--raw={path}")
        if done.returncode and "(NotFound)" not in done.stderr:
            raise _error_in(done.stderr)
        return None if done.returncode else json.loads(done.stdout)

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
