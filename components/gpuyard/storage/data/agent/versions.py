"""One version of some data in the store.

Its folder has `files`, the `version` as text, a manifest, and in `users` a mark from each stack that links to it.
It is filled under another name, and renamed when it is whole.
"""

import contextlib
import hashlib
import json
import os
import shutil
from typing import Any, Iterator

from gpuyard.storage.data.agent.downloads import CHUNK

MANIFEST = "gpuyard-data.json"


def load(path: str) -> Any:
    """Returns None if the file is gone or cut."""
    with contextlib.suppress(OSError, ValueError), open(path) as file:
        return json.load(file)
    return None


def write(path: str, text: str) -> None:
    draft = f"{path}.{os.getpid()}"
    with open(draft, "w") as file:
        file.write(text)
    os.rename(draft, path)


def size_of(path: str) -> "int | None":
    try:
        return os.lstat(path).st_size
    except OSError:
        return None


def hasher(checksum: "str | None", size: "int | None") -> Any:
    """The Hub knows a small file by the SHA-1 that Git gives it."""
    return hashlib.sha1(b"blob %d\0" % (size or 0)) if checksum and len(checksum) == 40 else hashlib.sha256()


def chunks_of(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        yield from iter(lambda: file.read(CHUNK), b"")


def checksum_of(path: str, like: "str | None" = None) -> str:
    digest = hasher(like, size_of(path))
    for chunk in chunks_of(path):
        digest.update(chunk)
    return str(digest.hexdigest())


def lacking(top: str, manifest: Any, verify: bool = False) -> "set[str]":
    """Goes by sizes, and with `verify` reads every byte. What that finds is remembered until it is mended."""
    files = top + "/files/"
    found = {name for name, size, _ in manifest["files"] if size_of(files + name) != size}
    found.update(name for name in manifest["links"] if size_of(files + name) is None)
    if verify:
        listed = (each for each in manifest["files"] if each[0] not in found)
        damaged = [name for name, _, checksum in listed if checksum_of(files + name, checksum) != checksum]
        with contextlib.suppress(OSError):
            write(top + "/damaged", json.dumps(damaged))
        return found.union(damaged)
    return found.union(load(top + "/damaged") or ())


def set_folder_modes(top: str, is_writable: bool) -> None:
    for folder, _, _ in os.walk(top):
        mode = os.stat(folder).st_mode & 0o7777
        os.chmod(folder, mode | 0o200 if is_writable else mode & ~0o222)


def remove(top: str) -> None:
    """The manifest goes last, so that what a failure leaves is still known to be ours."""
    set_folder_modes(top + "/files", True)
    if os.path.isdir(top + "/files"):
        shutil.rmtree(top + "/files")
    shutil.rmtree(top)


def summary(top: str, manifest: Any, verify: bool = False) -> Any:
    absent = lacking(top, manifest, verify)
    absent.update([] if size_of(top + "/version") else ["(its version)"])
    size = sum(each[1] for each in manifest["files"])
    found = {"place": top, "version": manifest["version"], "files": len(manifest["files"]), "size": size}
    return dict(found, lacking=len(absent), examples=sorted(absent)[:3])
