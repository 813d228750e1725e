"""A data set or a model: where it comes from, and how a workload gets it."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, model_validator

from gpuyard import shell
from gpuyard.spec.base import BadValueError, Line, Lines, LocalPath, Matching, Model, TextOrNumber, VariableName
from gpuyard.spec.units import Memory

Url = Annotated[
    Line,
    Matching(r"https?://[^\s/\[\]]+(/\S*)?", "an http or https address", "Write it in full, with %20 for a space."),
]
Checksum = Annotated[
    Line, Matching(r"(sha256:)?[0-9A-Fa-f]{64}", "a SHA-256 checksum", "Write the 64 digits from `sha256sum`.")
]
Repository = Annotated[
    Line, Matching(r"(datasets/)?(\w[\w.-]*/)?\w[\w.-]*", "a name on the Hub", "Write it like openai-community/gpt2.")
]
Revision = Annotated[Line, Matching(r"\w[\w.-]*(/\w[\w.-]*)*", "a branch, a tag or a commit", "Write it like main.")]
_KEYS_OF_SOURCE = {
    "url": ("sha256", "unpack", "max_unpacked", "update", "token_secret"),
    "path": (),
    "huggingface": ("revision", "include", "exclude", "update", "token_secret"),
}


class DataSpec(Model):
    url: Url | None = Field(None, description="A file to download. `${NAME}` in it is a secret.")
    sha256: Checksum | None = Field(None, description="Its checksum; by default, that of the first download is kept.")
    unpack: bool = Field(False, description="It is a zip or tar archive, whose files the workload gets.")
    max_unpacked: Memory | None = Field(
        None, description="The most that it may unpack to; by default, 100 times its size or 1GB."
    )
    path: LocalPath | None = Field(None, description="A folder or a file on this machine.")
    huggingface: Repository | None = Field(None, description="A model on the Hugging Face Hub, or `datasets/NAME`.")
    revision: Revision = Field("main", description="Its branch, tag or commit. The first `up` pins a branch.")
    include: Lines = Field((), description="Only the files that match one of these patterns.")
    exclude: Lines = Field((), description="Not those that match one of these.")
    token_secret: VariableName | None = Field(
        None, description="A secret that is sent as the bearer token, as a gated model needs."
    )
    update: TextOrNumber | None = Field(
        None, description="Any text, such as a date. Changing it takes what is there now."
    )
    stage: Literal["node"] | None = Field(None, description="Put it on each node's own disk when a job starts.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [key for key in _KEYS_OF_SOURCE if getattr(self, key)]
        if len(sources) != 1:
            raise BadValueError("it needs one source.", "Give one of `url`, `path` and `huggingface`.")
        for key in sorted(self.model_fields_set - {*sources, *_KEYS_OF_SOURCE[sources[0]], "stage"}):
            raise BadValueError(f"it means nothing with `{sources[0]}`.", "Remove it.", key=key)
        return self

    @property
    def checksum(self) -> str | None:
        return self.sha256 and self.sha256.lower().removeprefix("sha256:")

    @property
    def secrets(self) -> list[str]:
        return sorted(shell.references(self.url or "") | {*filter(None, [self.token_secret])})

    @property
    def source(self) -> str:
        """This is safe to show, since a URL is cut down to its host and path."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.url) if self.url else str(self.path or self.huggingface)

    @property
    def file_name(self) -> str:
        name = unquote(urlsplit(self.source).path).rpartition("/")[2]
        return name if name.strip(".") and name.isprintable() else "download"

    @property
    def hub_folder(self) -> str | None:
        """The Hub's cache has the repository under this name."""
        name = self.huggingface
        return name and (name if name.startswith("datasets/") else f"models/{name}").replace("/", "--")
