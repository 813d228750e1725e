"""The registry logins that `podman login` and `docker login` have stored."""

import base64
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuyard.findings import GpuyardError
from gpuyard.spec.images import DOCKER_HUB

_DOCKER_HUB_KEYS = ("https://index.docker.io/v1/", "index.docker.io", "registry-1.docker.io")


@dataclass(frozen=True)
class Login:
    username: str
    password: str = field(repr=False)
    identity_token: str = field(default="", repr=False)
    """Azure's registries and single sign-on store this in place of a password."""

    def entry(self) -> dict[str, str]:
        """Returns the login in the form of auth.json and of a Kubernetes pull secret."""
        token = {"identitytoken": self.identity_token} if self.identity_token else {}
        return {"auth": base64.b64encode(f"{self.username}:{self.password}".encode()).decode()} | token


def _files() -> list[Path]:
    """Lists the files in the order in which Podman reads them."""
    if chosen := os.environ.get("REGISTRY_AUTH_FILE"):
        return [Path(chosen)]
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return [
        Path(f"{runtime}/containers/auth.json" if runtime else f"/run/containers/{os.getuid()}/auth.json"),
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "containers/auth.json",
        Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json",
    ]


def _configs() -> list[dict[str, Any]]:
    configs = []
    for file in _files():
        try:
            configs.append(json.loads(file.read_text() or "{}"))
        except OSError:
            continue
        except ValueError:
            raise GpuyardError(f"{file} is not valid JSON.", "Remove it, and run `podman login` again.") from None
    return configs


def stored_config() -> dict[str, Any]:
    """All of the user's logins as one auth.json."""
    merged: dict[str, Any] = {"auths": {}, "credHelpers": {}}
    for config in reversed(_configs()):
        for section, entries in merged.items():
            entries |= config.get(section, {})
    return merged


def credential_store() -> str | None:
    return next((config["credsStore"] for config in _configs() if config.get("credsStore")), None)


def stored_login(repository: str) -> Login | None:
    """Finds the most specific login, since Podman can store one for a path as well as for a host."""
    parts = repository.split("/")
    host = parts[0]
    keys = ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
    keys += _DOCKER_HUB_KEYS if host == DOCKER_HUB else [f"https://{host}", f"http://{host}"]
    for config in _configs():
        for key in keys:
            entry = config.get("auths", {}).get(key)
            if entry and (entry.get("auth") or entry.get("identitytoken")):
                username, _, password = base64.b64decode(entry.get("auth", "")).decode().partition(":")
                return Login(username, password, entry.get("identitytoken", ""))
            helper = config.get("credHelpers", {}).get(key) or (entry is not None and config.get("credsStore"))
            if helper and (login := _ask_helper(helper, key)):
                return login
    return None


def _ask_helper(helper: str, key: str) -> Login | None:
    try:
        command = [f"docker-credential-{helper}", "get"]
        answer = json.loads(subprocess.run(command, input=key, capture_output=True, text=True, check=True).stdout)
        user, secret = answer["Username"], answer["Secret"]
        return Login(user, "", secret) if user == "<token>" else Login(user, secret)
    except (OSError, subprocess.CalledProcessError, ValueError, KeyError):
        return None
