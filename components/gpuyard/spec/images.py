"""Images to build, and the registries that hold them."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from gpuyard.spec.base import (
    BadValueError,
    Env,
    Line,
    Lines,
    LocalPath,
    LocalPaths,
    Matching,
    Model,
    Platform,
    SshAddress,
    Text,
    TextOrNumber,
    VariableName,
)
from gpuyard.spec.forms import SCALAR, OneOrMore, WrittenAs
from gpuyard.spec.limits import Version, Word

DOCKER_HUB = "docker.io"
_HOST = r"(?:localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?|[\w-]+:\d+"
REPOSITORY_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:docker://)?(?:(?P<host>{_HOST})/)?(?P<path>{REPOSITORY_PART}(?:/{REPOSITORY_PART})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Reference:
    """An image in a registry, with nothing left implicit."""

    host: str
    path: str
    tag: str | None = None
    digest: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference | None":
        match = _REFERENCE.fullmatch(text)
        if not match:
            return None
        host = match["host"] or DOCKER_HUB
        path = f"library/{match['path']}" if host == DOCKER_HUB and "/" not in match["path"] else match["path"]
        return cls(host, path, match["tag"] or (None if match["digest"] else "latest"), match["digest"])

    @property
    def repository(self) -> str:
        return f"{self.host}/{self.path}"

    def __str__(self) -> str:
        return self.repository + (f"@{self.digest}" if self.digest else f":{self.tag}")


def _full_reference(text: str) -> str:
    if reference := Reference.parse(text):
        return str(reference)
    raise BadValueError(f"`{text}` is not an image reference.", "Write it like registry/name:tag.")


RegistryUrl = Annotated[
    Line,
    AfterValidator(lambda url: url.removeprefix("https://").rstrip("/")),
    Matching(
        rf"({_HOST})(/{REPOSITORY_PART})*",
        "a registry's address",
        "Write it like registry.example.edu/group, in lower case. For plain HTTP add `insecure: true`.",
    ),
    # The pattern is for the trimmed address, so editors must not hold the written one to it.
    WrittenAs(str, SCALAR),
]


class Registry(Model):
    url: RegistryUrl = Field(description="The host and path below which images are pushed.")
    username: Line | None = Field(None, description="Without it, your own `podman login` is used.")
    password_secret: VariableName | None = Field(None, description="The secret that holds the password.")
    pull_secret: Word | None = Field(None, description="An existing Kubernetes Secret to pull with.")
    insecure: bool = Field(False, description="Allow plain HTTP and unverified certificates.")

    @property
    def host(self) -> str:
        return self.url.partition("/")[0]

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.username is None) != (self.password_secret is None):
            fix = "Give both, or neither to use your own `podman login`."
            raise BadValueError("`username` and `password_secret` go together.", fix)
        return self


_ADDITIONS = ("apt", "requirements", "pip", "commands")


class ImageSpec(Model):
    base: Annotated[Line, AfterValidator(_full_reference)] | None = Field(
        None, alias="from", description="The image to add to."
    )
    apt: Lines = Field((), description="Debian or Ubuntu packages.")
    requirements: LocalPaths = Field((), description="pip requirements files.")
    pip: Lines = Field((), description="Python packages, and options for pip.")
    commands: Annotated[tuple[Text, ...], OneOrMore] = Field((), description="Shell commands, run last.")
    build_env: Env = Field({}, description="Variables that are set while it is built, and not after.")
    dockerfile: LocalPath | None = Field(None, description="By default, the context's Containerfile or Dockerfile.")
    context: LocalPath | None = Field(None, description="The build's folder; by default, the Dockerfile's.")
    build_args: dict[VariableName, TextOrNumber] = Field({}, description="Values for the Dockerfile's ARG lines.")
    definition: LocalPath | None = Field(None, description="An Apptainer or Singularity definition file.")
    build_on: SshAddress | None = Field(None, description="An SSH host that builds it, if this machine can't.")
    cuda: Version | None = Field(None, description="Its CUDA version, where that of its base is not known.")
    platform: Platform | None = Field(None, description="By default, the cluster's.")
    registry: Line | None = Field(None, description="Where it is pushed; by default, the cluster's registry.")

    @property
    def adds_nothing(self) -> bool:
        return bool(self.base) and not any(getattr(self, key) for key in _ADDITIONS)

    @model_validator(mode="after")
    def _one_way_to_build(self) -> Self:
        stray: tuple[str, ...]
        if self.definition:
            stray = ("base", "dockerfile", "context", "build_args", "build_env", "registry", *_ADDITIONS)
            fix = "Put it in the definition file, or remove `definition`."
        elif self.base:
            stray, fix = ("dockerfile", "context", "build_args"), "Remove it, or remove `from`."
        elif self.dockerfile or self.context:
            stray, fix = _ADDITIONS, "Put it in the Dockerfile."
        else:
            raise BadValueError("it doesn't say what to build.", "Add `from:`, `dockerfile:` or `definition:`.")
        for key in stray:
            if getattr(self, key):
                cause = "an image is built with `from`, a Dockerfile or a definition file, and this mixes them."
                raise BadValueError(cause, fix, key="from" if key == "base" else key)
        return self


class ImageWithEnvironment(ImageSpec):
    """gpuyard declares one of these for a workload that has both an image and an environment."""

    environment: dict[str, Any] = Field({})
    """This has the workload's `venv` or `conda`."""
    has_gpus: bool = False
