"""The agent's requests. One arrives on its input, before any bytes that go with it, and each line printed is JSON."""

import contextlib
import errno
import json
import os
import re
import shutil
import sys
import time
import zlib
from typing import Any, Iterator

from gpuyard.storage.data.agent import versions
from gpuyard.storage.data.agent.downloads import CHUNK, DataError, Download, OfflineError
from gpuyard.storage.data.agent.filling import Filling
from gpuyard.storage.data.agent.versions import MANIFEST, load, size_of

_OURS = re.compile(r".*-[0-9a-f]{12}(\.(\w+)\.part)?")


def _read(size: int) -> bytes:
    content = sys.stdin.buffer.read(size)
    if len(content) < size:
        raise OfflineError("the transfer was cut short")
    return content


def _framed() -> Iterator[bytes]:
    return iter(lambda: _read(int.from_bytes(_read(4), "big")), b"")


def _next(size: int) -> Iterator[bytes]:
    return (_read(min(CHUNK, size - at)) for at in range(0, size, CHUNK))


class Agent:
    def __init__(self, store: str, links: str, owner: str) -> None:
        self.store, self.links, self.owner = store, links, owner
        self._bytes, self._told_at = 0, time.time()

    def _count(self, size: int) -> None:
        """This also ends a download whose client has gone, since the line can then not be written."""
        self._bytes += size
        if time.time() - self._told_at > 0.5:
            print(json.dumps({"bytes": self._bytes}), flush=True)
            self._bytes, self._told_at = 0, time.time()

    def survey(self, links: "list[str]", verify: bool) -> Any:
        tops = {link: os.path.realpath(f"{self.links}/{link}") for link in links}
        manifests = ((link, load(f"{top}/{MANIFEST}")) for link, top in tops.items())
        return {link: versions.summary(tops[link], found, verify) for link, found in manifests if found}

    def prepare(self, name: str, plan: Any, is_dry: bool) -> Any:
        """Returns each needed file's place in the plan, with the offset and the tag of what has arrived of it."""
        filling, needed = Filling(self.store, name, self.owner, plan), []
        for index in filling.needed(is_dry):
            file, size, _ = plan["files"][index]
            incoming = filling.incoming(file) if size is None or size > CHUNK else None
            needed.append(
                [index, size_of(incoming) or 0, load(incoming + ".tag") or ""] if incoming else [index, 0, ""]
            )
        near = self.store
        while not os.path.exists(near):
            near = os.path.dirname(near)
        return {"needed": needed, "free": shutil.disk_usage(near).free}

    def size(self, url: str, token: str) -> "int | None":
        with contextlib.closing(Download(url, token)) as download:
            return download.size

    def download(self, name: str, needed: Any, token: str) -> None:
        filling = Filling(self.store, name, self.owner)
        for index, start, tag, url in needed:
            download = Download(url, token, start, tag)
            filling.take(index, download.start, download.tag, download.chunks(), self._count)

    def relay(self, name: str, index: int, start: int, tag: str) -> None:
        Filling(self.store, name, self.owner).take(index, start, tag, _framed(), self._count)

    def receive(self, name: str, needed: Any) -> None:
        filling = Filling(self.store, name, self.owner)
        for index, start, _ in needed:
            size = filling.plan["files"][index][1]
            if size > CHUNK:
                filling.take(index, start, "", _next(size - start), self._count)
            else:
                filling.take_small(index, _read(size))
                self._count(size)

    def finish(self, name: str, link: str) -> Any:
        filling, path = Filling(self.store, name, self.owner), f"{self.links}/{link}"
        filling.finish()
        os.makedirs(filling.top + "/users", exist_ok=True)
        open(f"{filling.top}/users/{self.owner}.{link}", "w").close()
        os.makedirs(self.links, exist_ok=True)
        # Kubernetes makes an empty folder for a link that was missing.
        for folder in () if os.path.islink(path) else (path + "/files", path):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        with contextlib.suppress(FileNotFoundError):
            os.remove(path + ".new")
        os.symlink(os.path.relpath(os.path.realpath(filling.top), os.path.realpath(self.links)), path + ".new")
        os.rename(path + ".new", path)
        manifest = load(f"{filling.top}/{MANIFEST}")
        return {"place": filling.top, "version": manifest["version"], "size": sum(f[1] for f in manifest["files"])}

    def abandon(self, name: str) -> None:
        Filling(self.store, name, self.owner).abandon()

    def clean(self, used: "list[str]", is_dry: bool) -> Any:
        """Drops this stack's links and marks but for the `used` ids, and removes the versions that have no mark."""
        for link in () if is_dry else _listing(self.links):
            if link[-12:] not in used and os.path.islink(f"{self.links}/{link}"):
                os.remove(f"{self.links}/{link}")
        removed = []
        for name in _listing(self.store):
            top, found = f"{self.store}/{name}", _OURS.fullmatch(name)
            if found and not os.path.islink(top) and self._is_unused(top, found.group(2), used, is_dry):
                size = sum(size_of(f"{at}/{file}") or 0 for at, _, files in os.walk(top) for file in files)
                if not is_dry:
                    versions.remove(top)
                removed.append([top, size])
        return removed

    def _is_unused(self, top: str, filler: "str | None", used: "list[str]", is_dry: bool) -> bool:
        if filler:
            # One that was written to in the last ten minutes may belong to an `up` that is at work.
            ages = [time.time() - os.lstat(f"{top}/{name}").st_mtime for name in _listing(top)]
            return filler == self.owner and "plan" in _listing(top) and min(ages) > 600
        marks = _listing(top + "/users")
        dropped = [mark for mark in marks if mark.startswith(self.owner + ".") and mark[-12:] not in used]
        for mark in () if is_dry else dropped:
            os.remove(f"{top}/users/{mark}")
        return MANIFEST in _listing(top) and marks == dropped and os.geteuid() in (0, os.stat(top).st_uid)


def _listing(folder: str) -> "list[str]":
    return sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def main() -> None:
    request = json.loads(zlib.decompress(_read(int.from_bytes(_read(4), "big"))).decode())
    if request["is_shared"]:
        os.umask(os.umask(0) & 0o007)
    try:
        answer = {"result": getattr(Agent(*request["place"]), request["name"])(**request["arguments"])}
    except DataError as error:
        answer = {"refused": error.args}
    except OfflineError as error:
        answer = {"offline": str(error)}
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "Free some room, or give the cluster another `data_dir`." if is_full else "Check your rights there."
        answer = {"refused": [f"{error.filename or request['place'][0]} can't be written: {error.strerror}", fix]}
    print(json.dumps(answer), flush=True)
