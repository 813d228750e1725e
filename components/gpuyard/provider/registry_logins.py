"""The logins of a stack's registries, in the forms that a provider and Kubernetes take."""

import json
from collections.abc import Callable

from gpuyard.plan.model import Plan
from gpuyard.provider.schema import RegistryAccess
from gpuyard.spec.images import DOCKER_HUB


def access_to(plan: Plan, secret: Callable[[str], str | None]) -> dict[str, RegistryAccess]:
    return {
        entry.name: RegistryAccess(
            url=entry.spec.url,
            username=entry.spec.username,
            password=secret(entry.spec.password_secret) if entry.spec.password_secret else None,
            insecure=entry.spec.insecure,
        )
        for entry in plan.registries_in_use()
    }


def pull_config(access: RegistryAccess, repository: str) -> str:
    """It is empty if the registry has no login."""
    login, host = access.login(repository), "https://index.docker.io/v1/" if access.host == DOCKER_HUB else access.host
    return json.dumps({"auths": {host: login.entry()}}) if login else ""
