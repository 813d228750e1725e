"""A `code:` folder as the archive that one ConfigMap holds, or as pieces on a volume that such a ConfigMap lists."""

import base64
import io
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from gpuyard.backends.kubernetes import names
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import GpuyardError
from gpuyard.plan.code import Tree, read_tree
from gpuyard.plan.model import AnyWorkload, Identity
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.text_file import shown

LIMIT_BYTES = 1024**2
"""Kubernetes allows a ConfigMap no more than this."""
FOLDER = "/gpuyard/code"
PACKED = "/gpuyard/packed"
PIECES = "/gpuyard/pieces"
KEY = "code.tar.gz"
LIST_KEY = "pieces"
UNPACK = f"mkdir -p {FOLDER}\ntar -xzmof {PACKED}/{KEY} -C {FOLDER}"
UNPACK_ANY = f"""mkdir -p {FOLDER}
[ -e {PACKED}/{LIST_KEY} ] || tar -xzmof {PACKED}/{KEY} -C {FOLDER}
[ ! -e {PACKED}/{LIST_KEY} ] || while read -r piece; do
    tar -xzmof "{PIECES}/$piece" -C {FOLDER}
done <{PACKED}/{LIST_KEY}"""
_large: dict[str, bool] = {}


def name_of(workload: AnyWorkload, artifacts: Artifacts) -> str | None:
    """The ConfigMap is named after its contents, so a queued run keeps the code that it was submitted with."""
    return workload.spec.code and f"code.{short_hash(str(workload.identity), artifacts.code_version(workload))}"


class _BoundedBuffer(io.BytesIO):
    def write(self, data: object) -> int:
        assert isinstance(data, bytes)
        if self.tell() + len(data) > LIMIT_BYTES:
            raise OverflowError
        return super().write(data)


def pieces_folder(home: str, identity: Identity) -> str:
    return f"{home}.gpuyard/code/{short_hash(str(identity))}"


def is_large(workload: AnyWorkload, artifacts: Artifacts) -> bool:
    if not workload.spec.code:
        return False
    if (tree := artifacts.tree(workload)).hash not in _large:
        _large[tree.hash] = pack(tree) is None
    return _large[tree.hash]


def tree_of(folder: Path, root: Path, version: str) -> Tree:
    if version != (tree := read_tree(folder, root)).hash and version != (tree := read_tree(folder, root, True)).hash:
        raise GpuyardError(f"{shown(folder)} changed while `up` was running.", "Run `pulumi up` again.")
    return tree


def write_archive(tree: Tree, files: Iterable[str], target: IO[bytes], level: int) -> None:
    with tarfile.open(fileobj=target, mode="w:gz", compresslevel=level, format=tarfile.GNU_FORMAT) as archive:
        for name in files:
            archive.add(tree.folder / name, name, filter=_without_owner)


def pack(tree: Tree) -> bytes | None:
    """Gives up at the limit, so that a large folder is not compressed first."""
    try:
        write_archive(tree, tree.files, buffer := _BoundedBuffer(), 6)
    except OverflowError:
        return None
    return buffer.getvalue()


def config_map(name: str, stack_label: str, contents: bytes | Iterable[str]) -> dict[str, Any]:
    """`contents` is the archive, or else the names of its pieces."""
    metadata = {"name": name, "labels": names.stack_labels(stack_label) | {names.ROLE_LABEL: "code"}}
    made = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": True}
    if isinstance(contents, bytes):
        return made | {"binaryData": {KEY: base64.b64encode(contents).decode()}}
    return made | {"data": {LIST_KEY: "".join(f"{piece}\n" for piece in contents)}}


def files_in(archives: bytes) -> dict[str, bytes]:
    """Reads one archive back, or several in a row. A link's content is where it leads."""
    with tarfile.open(fileobj=io.BytesIO(archives), ignore_zeros=True) as archive:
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
