"""Where Docker's commands differ from Podman's."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuyard.artifacts.image_builder import Engine, Podman
from gpuyard.plan import build_inputs
from gpuyard.provider.schema import RegistryAccess
from gpuyard.remote import logins
from gpuyard.spec.images import ImageSpec
from gpuyard.storage.build_folder import BuildFolder, ToolError, explaining_failure

# The user's contexts and plugins stay in use beside our file of logins.
_DOCKER = Engine(
    "docker",
    """own=${DOCKER_CONFIG:-$HOME/.docker}
[ -n "${DOCKER_HOST:-}" ] || export DOCKER_CONTEXT="$(docker context show 2>/dev/null)"
for name in contexts cli-plugins buildx; do [ ! -e "$own/$name" ] || ln -sfn "$own/$name" "docker/$name"; done
export DOCKER_CONFIG="$PWD/docker\"""",
)


def builder_in(build: BuildFolder, registries: Mapping[str, RegistryAccess], preferred: str | None = None) -> Podman:
    has_only_docker = build.run("command -v podman || command -v docker || echo")[-1:]
    if has_only_docker and has_only_docker[0].endswith("/docker"):
        return Docker(build, registries, preferred, _DOCKER)
    return Podman(build, registries, preferred)


class Docker(Podman):
    _never_pull = "--pull=false"
    _save_options = ()

    def _keep_logins(self, config: dict[str, Any]) -> None:
        # Docker keeps a login for a host alone, and Docker Desktop keeps it in a store of its own.
        store = logins.credential_store() if self._folder.is_local else None
        hosts = {key if "://" in key else key.partition("/")[0]: entry for key, entry in config["auths"].items()}
        helpers = {host: "" for host, entry in hosts.items() if entry.get("auth")} | config["credHelpers"]
        own = {"auths": hosts, "credHelpers": helpers} | ({"credsStore": store} if store else {})
        self._folder.put({"docker/config.json": json.dumps(own)})

    def _build_options(self) -> list[str]:
        return []

    def _pull(self, reference: str, *options: str) -> list[str]:
        return ["pull", *options, reference]

    def _from_dockerfile(self, image: ImageSpec, root: Path) -> list[str]:
        """Docker reads no ignore file but its own, so it gets a copy of the files that the hash of the inputs saw."""
        context = build_inputs.context_of(image, root)
        files = {f"context/{name}": context.folder / name for name in context.entries() if name != ".dockerignore"}
        self._folder.put({"Containerfile": context.dockerfile.resolve(), "context": context.folder.resolve(), **files})
        arguments = [f"--build-arg={name}={value}" for name, value in (image.build_env | image.build_args).items()]
        return [*arguments, "--file=Containerfile", "context"]

    def push(self, name: str) -> str:
        self._step = "pushing"
        fix = "Check the registry's `url` and your login. Plain HTTP must be allowed in Docker's `insecure-registries`."
        with explaining_failure(f"{name} can't be pushed:", fix):
            return str(re.findall(r"digest: (sha256:[0-9a-f]{64})", "\n".join(self._run("push", name)))[-1])

    def untag(self, name: str) -> None:
        with suppress(ToolError):
            self._run("rmi", "--no-prune", name)
