"""Asking an image registry about a manifest, over the OCI distribution API."""

import hashlib
import re
import warnings
from pathlib import Path

import requests
from urllib3.exceptions import InsecureRequestWarning

from gpuyard.findings import GpuyardError
from gpuyard.remote import https
from gpuyard.remote.logins import Login
from gpuyard.remote.transport import UnreachableError
from gpuyard.spec.images import DOCKER_HUB, Reference

TIMEOUT_S = 20
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)

warnings.simplefilter("ignore", InsecureRequestWarning)


class AccessDeniedError(GpuyardError):
    """Many registries answer this way for a repository that doesn't exist, too."""


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"(localhost|127(\.\d+){3})(:\d+)?", host))


class RegistryClient:
    def __init__(self, host: str, login: Login | None, insecure: bool = False) -> None:
        self.host = host
        self.login = login
        self.insecure = insecure or is_loopback(host)
        self.how_to_log_in = f"Run `podman login {host}`, or give the registry a `username` and `password_secret`."

    def digest(self, image: Reference, may_be_new: bool = False) -> str | None:
        """Returns None if the registry has no such tag or digest. Quay denies a repository that is yet to be made."""
        response = self._manifest("HEAD", image)
        if response.status_code == 404 or (may_be_new and response.status_code == 401 and self.login and self.admits()):
            return None
        self._raise_for(response, image)
        if digest := response.headers.get("Docker-Content-Digest"):
            return digest
        self._raise_for(response := self._manifest("GET", image), image)
        return f"sha256:{hashlib.sha256(response.content).hexdigest()}"

    def admits(self) -> bool:
        """Whether it accepts the login, or the lack of one. It is what `podman login` asks."""
        response = self._request("GET", "")
        if not response.ok and response.status_code not in (401, 403):
            cause = f"{self.host} answered {response.status_code} {response.reason}, and not as a registry."
            raise UnreachableError(cause, "Check its address, or try again later.")
        return response.ok

    def delete(self, image: Reference) -> bool:
        """Returns False if the registry refuses deletion, as many do."""
        response = self._manifest("DELETE", image)
        if response.status_code >= 500:
            self._raise_for(response, image)
        return response.ok or response.status_code == 404

    def _raise_for(self, response: requests.Response, image: Reference) -> None:
        if response.status_code in (401, 403):
            if self.login:
                cause = f"{self.host} refused {self.login.username}'s access to {image.path}."
                fix = "Check the password and its rights."
            else:
                cause = f"{self.host} wants a login for {image.path}, or has no such image."
                fix = self.how_to_log_in
            raise AccessDeniedError(cause, fix)
        if not response.ok:
            cause = f"The registry {self.host} answered {response.status_code} {response.reason} for {image}."
            raise UnreachableError(cause, "Try again later.")

    def _manifest(self, method: str, image: Reference) -> requests.Response:
        return self._request(method, f"{image.path}/manifests/{image.digest or image.tag}")

    def _request(self, method: str, path: str) -> requests.Response:
        host = "registry-1.docker.io" if self.host == DOCKER_HUB else self.host
        address = f"{host}/v2/{path}"
        with https.session() as session:
            session.trust_env = not is_loopback(self.host)
            session.headers["Accept"] = _MANIFEST_TYPES
            try:
                try:
                    return self._authorised(session, method, f"https://{address}")
                except requests.ConnectionError:
                    if not self.insecure:
                        raise
                    return self._authorised(session, method, f"http://{address}")
            except requests.exceptions.SSLError:
                fix = f"Add its authority to the system's, or put that in /etc/containers/certs.d/{self.host}/ca.crt."
                raise UnreachableError(f"The certificate of {self.host} is not trusted.", fix) from None
            except requests.RequestException:
                cause = f"The registry {self.host} does not answer."
                raise UnreachableError(cause, "Check its address, and your network or VPN.") from None

    def _authorised(self, session: requests.Session, method: str, url: str) -> requests.Response:
        verify = self._verification()
        response = session.request(method, url, timeout=TIMEOUT_S, verify=verify)
        if response.status_code != 401:
            return response
        challenge = response.headers.get("WWW-Authenticate", "")
        headers = {"Authorization": f"Basic {self.login.entry()['auth']}"} if self.login else {}
        parameters = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if challenge.lower().startswith("bearer") and (realm := parameters.pop("realm", None)):
            parameters = {key: value for key, value in parameters.items() if key in ("service", "scope")}
            if self.login and self.login.identity_token:
                form = {
                    "grant_type": "refresh_token",
                    "refresh_token": self.login.identity_token,
                    "client_id": "gpuyard",
                }
                grant = session.post(realm, parameters | form, timeout=TIMEOUT_S, verify=verify)
            else:
                grant = session.get(realm, params=parameters, headers=headers, timeout=TIMEOUT_S, verify=verify)
            if not grant.ok:
                return grant
            headers = {"Authorization": f"Bearer {grant.json().get('token') or grant.json().get('access_token')}"}
        return session.request(method, url, headers=headers, timeout=TIMEOUT_S, verify=verify)

    def _verification(self) -> bool | str:
        """Returns the `verify` argument that trusts the certificates that Podman trusts."""
        if self.insecure:
            return False
        folders = (Path.home() / ".config/containers", Path("/etc/containers"), Path("/etc/docker"))
        certificates = (path for folder in folders for path in (folder / "certs.d" / self.host).glob("*.crt"))
        return next(map(str, certificates), True)
