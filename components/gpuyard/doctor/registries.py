"""The checks of registries, and of the images that workloads pull from them."""

import os
import threading
from collections.abc import Iterable

from gpuyard.doctor.check import Check, failed, ok, skipped, warning
from gpuyard.doctor.pulumi import Pulumi
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import AnyWorkload, Plan, PulledImage
from gpuyard.remote.logins import Login, stored_login
from gpuyard.remote.registry import RegistryClient
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.images import Reference, Registry
from gpuyard.spec.include import PREFIX
from gpuyard.spec.stack import Entry, command_to_set


def pulled_by(workloads: Iterable[AnyWorkload]) -> dict[str, PulledImage]:
    return {str(w.image.reference): w.image for w in workloads if isinstance(w.image, PulledImage)}


class Registries:
    """Each login is tried once, however many clusters ask."""

    def __init__(self, plan: Plan, pulumi: Pulumi) -> None:
        self._plan, self._pulumi = plan, pulumi
        self._locks = {name: threading.Lock() for name in ("", *plan.stack.registries)}
        self._admitted: dict[tuple[str, Login], bool] = {}
        self._tried: dict[str, tuple[Check, RegistryClient | None]] = {}

    def check_login(self, entry: Entry[Registry]) -> Check:
        return self._log_in_once(entry)[0]

    def check_image(self, image: PulledImage) -> Check:
        reference = image.reference
        if reference.host == "localhost":
            fix = "Build or load it there, or name an image in a registry."
            return failed("image", f"{reference} is in no registry, and not on the host.", fix)
        try:
            client = self._log_in_once(image.registry)[1] if image.registry else self._undeclared_client(reference)
            if client is None:
                return skipped("image", f"{reference} takes a login to its registry.")
            if client.digest(reference):
                return ok("image", str(reference))
        except UnreachableError as error:
            return warning("image", f"{reference} can't be looked up from here. {error.cause}", error.fix)
        except GpuyardError as error:
            return failed("image", error.cause, error.fix)
        return failed("image", f"The registry has no {reference}.", "Check the name and tag in the workload's `image`.")

    def _undeclared_client(self, reference: Reference) -> RegistryClient:
        """This serves a registry that the stack doesn't declare."""
        client = RegistryClient(reference.host, login := stored_login(reference.repository))
        if login:
            with self._locks[""]:
                if (reference.host, login) not in self._admitted:
                    self._admitted[reference.host, login] = client.admits()
            if not self._admitted[reference.host, login]:
                cause = f"{reference.host} refused your stored login as {login.username}."
                raise GpuyardError(cause, f"Run `podman login {reference.host}`.")
        return client

    def _log_in_once(self, entry: Entry[Registry]) -> tuple[Check, RegistryClient | None]:
        with self._locks[entry.name]:
            if entry.name not in self._tried:
                try:
                    self._tried[entry.name] = self._log_in(entry)
                except GpuyardError as error:
                    self._tried[entry.name] = failed("login", error.cause, error.fix), None
            return self._tried[entry.name]

    def _log_in(self, entry: Entry[Registry]) -> tuple[Check, RegistryClient | None]:
        spec = entry.spec
        declared = spec.username and spec.password_secret and Login(spec.username, self._secret(spec.password_secret))
        login = declared or stored_login(spec.url)
        client = RegistryClient(spec.host, login, spec.insecure)
        is_pushed_to = any(image.registry.name == entry.name for image in self._plan.images.values())
        log_in = client.how_to_log_in
        if client.admits():
            if is_pushed_to and not login:
                return warning("login", f"{spec.host} answers, but you have no login to push with.", log_in), client
            return ok("login", f"{spec.host}, " + (f"as {login.username}" if login else "which needs none")), client
        if login:
            fix = f"Check `username`, and the secret {spec.password_secret}." if declared else log_in
            return failed("login", f"{spec.host} refused the login of {login.username}.", fix), None
        if spec.pull_secret and not is_pushed_to:
            return skipped("login", f"{spec.host} answers. Its login is in the cluster's `{spec.pull_secret}`."), None
        return failed("login", f"{spec.host} wants a login.", log_in), None

    def _secret(self, name: str) -> str:
        key = f"{PREFIX}secrets"
        if isinstance(stored := self._plan.stack.own_config.get(key), dict) and name in stored:
            answer = self._pulumi.ask_about_stack("config", "get", "--path", f"{key}.{name}")
            if answer.status:
                cause = f"The secret {name} can't be read: {answer.complaint}."
                raise GpuyardError(cause, "Check PULUMI_CONFIG_PASSPHRASE, or the stack's secrets provider.")
            return answer.output.removesuffix("\n")
        if value := os.environ.get(name):
            return value
        fix = f"Run {command_to_set(name)}, or export {name}."
        raise GpuyardError(f"The secret {name} has no value.", fix)
