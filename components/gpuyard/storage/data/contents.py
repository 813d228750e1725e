"""What a version of some data consists of, and where each of its files comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuyard.findings import Origin
from gpuyard.interfaces.artifact import slug
from gpuyard.plan.build_inputs import local_path
from gpuyard.plan.data import files_at, version_of
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.data import DataSpec
from gpuyard.storage.data import hub
from gpuyard.storage.data.agent.downloads import DataError


@dataclass(frozen=True)
class Contents:
    name: str
    """This is its folder in the store. Stacks that declare the same data give it the same."""
    version: str
    files: Sequence[tuple[str, int | None, str | None]]
    """Each has its name, and its size and checksum where those are known."""
    folder: Path | None = None
    urls: Sequence[str] = field(default=(), repr=False)
    token: str = field(default="", repr=False)
    more: Mapping[str, Any] = field(default_factory=dict)

    def plan(self) -> dict[str, Any]:
        plain: dict[str, Any] = {"texts": {}, "links": {}, "unpack": None, "limit": None, "is_a_download": False}
        return plain | {"version": self.version, "files": self.files, **self.more}


def of_a_folder(spec: DataSpec, expected: str) -> Contents:
    if not (path := local_path(Path.cwd(), str(spec.path))).exists():
        raise DataError(f"there is no {spec.path} on this machine", "Its path starts from the project's folder.")
    folder, files = files_at(path, Origin())
    if version_of(files) != expected:
        raise DataError(f"{spec.path} has changed meanwhile", "Run it again.")
    return Contents(f"{slug(path.resolve().name) or 'data'}-{expected[:12]}", expected, files, folder)


def of_a_url(spec: DataSpec, query: str, secrets: Mapping[str, str], checksum: str, most_mib: int | None) -> Contents:
    unpack = ("later" if spec.stage else "now") if spec.unpack else None
    made = short_hash(spec.checksum or [spec.url, query, spec.update], spec.file_name, unpack)
    more = {"unpack": unpack, "limit": most_mib and most_mib << 20, "is_a_download": True}
    files, token = [(spec.file_name, None, checksum or None)], secrets.get("token", "")
    return Contents(f"{slug(spec.file_name) or 'data'}-{made}", checksum, files, None, [secrets["url"]], token, more)


def of_the_hub(spec: DataSpec, commit: str, token: str) -> Contents:
    """It is laid out as in the Hub's cache. A load by name reads refs/main, which must not end in a newline."""
    found = hub.files_of(spec, commit, token)
    files = [(f"snapshots/{commit}/{name}", size, checksum) for name, size, checksum, _ in found]
    refs = dict.fromkeys((f"refs/{name}" for name in sorted({"main", spec.revision})), commit)
    name = f"{slug(str(spec.hub_folder))}-{short_hash(spec.huggingface, [file[0] for file in files], refs)}"
    more = {"texts": refs, "links": {"current": f"snapshots/{commit}"}}
    return Contents(name, commit, files, None, [file[3] for file in found], token, more)
