"""A `code:` folder as the archive that one ConfigMap holds."""

import base64
import io
import tarfile
from pathlib import Path
from typing import Any

from gpuyard.backends.kubernetes import names
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import GpuyardError
from gpuyard.plan.code import read_tree
from gpuyard.plan.model import AnyWorkload
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.text_file import shown

LIMIT_BYTES = 1024**2
"""Kubernetes allows a ConfigMap no more than this."""
FOLDER = "/gpuyard/code"
PACKED = "/gpuyard/packed"
KEY = "code.tar.gz"
UNPACK = f"mkdir -p {FOLDER}\ntar -xzmof {PACKED}/{KEY} -C {FOLDER}"


def name_of(workload: AnyWorkload, artifacts: Artifacts) -> str | None:
    """The ConfigMap is named after its contents, so a queued run keeps the code that it was submitted with."""
    return workload.spec.code and f"code.{short_hash(str(workload.identity), artifacts.code_version(workload))}"


class _BoundedBuffer(io.BytesIO):
    def write(self, data: object) -> int:
        assert isinstance(data, bytes)
        if self.tell() + len(data) > LIMIT_BYTES:
            raise OverflowError
        return super().write(data)


def pack(folder: Path, root: Path, version: str | None = None) -> bytes:
    """Gives up at the limit, so that a data set in the folder is not compressed first."""
    tree, buffer = read_tree(folder, root), _BoundedBuffer()
    if version not in (None, tree.hash) and version != (tree := read_tree(folder, root, as_format_1=True)).hash:
        raise GpuyardError(f"{shown(folder)} changed while `up` was running.", "Run `pulumi up` again.")
    try:
        with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=6, format=tarfile.GNU_FORMAT) as archive:
            for name in tree.files:
                archive.add(folder / name, name, filter=_without_owner)
    except OverflowError:
        largest = max(tree.files, key=lambda name: (folder / name).lstat().st_size)
        cause = f"{shown(folder)} is over 1 MiB when compressed, the most that a ConfigMap holds."
        fix = f"List large files such as {largest} in .gitignore, and put them in the image or on a volume."
        raise GpuyardError(cause, fix) from None
    return buffer.getvalue()


def config_map(name: str, stack_label: str, archive: bytes) -> dict[str, Any]:
    metadata = {"name": name, "labels": names.stack_labels(stack_label) | {names.ROLE_LABEL: "code"}}
    body = {"metadata": metadata, "immutable": True, "binaryData": {KEY: base64.b64encode(archive).decode()}}
    return {"apiVersion": "v1", "kind": "ConfigMap", **body}


def files_in(packed: dict[str, Any]) -> dict[str, bytes]:
    """Reads such a ConfigMap back. A link's content is where it leads."""
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed["binaryData"][KEY]))) as archive:
        return {
            entry.name: file.read()
            if (file := None if entry.issym() else archive.extractfile(entry))
            else entry.linkname.encode()
            for entry in archive
        }


def _without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
