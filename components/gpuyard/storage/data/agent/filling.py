"""Filling a version: finding what it lacks, taking the bytes, and giving it its name."""

import contextlib
import fcntl
import glob
import hashlib
import json
import os
import shutil
from typing import Any, Callable, Iterable

from gpuyard.storage.data.agent import archives, versions
from gpuyard.storage.data.agent.downloads import CHUNK, DataError
from gpuyard.storage.data.agent.versions import MANIFEST, load, size_of

_LEAST_LIMIT = 1 << 30


class Filling:
    """The plan has the `files` that travel, each with its size and its checksum where those are known."""

    def __init__(self, store: str, name: str, owner: str, plan: Any = None) -> None:
        self.top, self.part = f"{store}/{name}", f"{store}/{name}.{owner}.part"
        self.plan = plan or load(self.part + "/plan")
        self.is_repair = os.path.exists(f"{self.top}/{MANIFEST}")
        self.files = (self.top if self.is_repair else self.part) + "/files/"
        self._folders: "set[str]" = set()

    def path_of(self, name: str) -> str:
        return self.part + "/archive" if self.plan["unpack"] == "now" else self.files + name

    def incoming(self, name: str) -> str:
        return f"{self.part}/incoming-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"

    def needed(self, is_dry: bool) -> "list[int]":
        """Returns the places in the plan of the files that must travel."""
        files = self.plan["files"]
        manifest = load(f"{self.top}/{MANIFEST}")
        absent = versions.lacking(self.top, manifest) if manifest else None
        if absent is not None and not absent and size_of(self.top + "/version"):
            return []
        if manifest and len(files) == 1 and manifest.get("download"):
            files[0][1:] = manifest["download"]
        if not is_dry:
            os.makedirs(self.part + "/files", exist_ok=True)
            versions.write(self.part + "/plan", json.dumps(self.plan))
            self._open_for_repair()
        is_new = not self.is_repair and not os.path.exists(self.part + "/begun")
        wanted = [n for n, (name, size, _) in enumerate(files) if is_new or not self._has(name, size)]
        if not is_dry:
            open(self.part + "/begun", "w").close()
        return wanted if self.is_repair else self._not_in_a_sibling(wanted, is_dry)

    def _has(self, name: str, size: "int | None") -> bool:
        found = size_of(self.path_of(name))
        return found is not None and size in (None, found)

    def _open_for_repair(self) -> None:
        if self.is_repair:
            versions.set_folder_modes(self.files, True)
            for name in load(self.top + "/damaged") or ():
                with contextlib.suppress(FileNotFoundError):
                    os.remove(self.files + name)
            versions.write(self.top + "/damaged", "[]")

    def _not_in_a_sibling(self, wanted: "list[int]", is_dry: bool) -> "list[int]":
        """What the newest other version of the same data has is shared with it, by a hard link."""
        others = glob.glob(glob.escape(self.top[:-12]) + "?" * 12 + "/" + MANIFEST)
        newest = max(others, key=os.path.getmtime) if others and wanted else None
        manifest = newest and load(newest)
        if not newest or not manifest:
            return wanted
        top = os.path.dirname(newest)
        absent = versions.lacking(top, manifest)
        known = {checksum: name for name, _, checksum in manifest["files"] if name not in absent}
        left = []
        for index in wanted:
            name, _, checksum = self.plan["files"][index]
            if checksum not in known:
                left.append(index)
            elif not is_dry:
                _link_or_copy(f"{top}/files/{known[checksum]}", self._cleared(self.path_of(name)))
        return left

    def _cleared(self, path: str) -> str:
        """A file is never written in place, since another version may share it."""
        folder = os.path.dirname(path)
        if folder not in self._folders:
            os.makedirs(folder, exist_ok=True)
            self._folders.add(folder)
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
        return path

    def take_small(self, index: int, content: bytes) -> None:
        name, size, checksum = self.plan["files"][index]
        digest = versions.hasher(checksum, size)
        digest.update(content)
        _confirm(name, checksum, digest.hexdigest(), content)
        self._create(self.path_of(name), [content])

    def _create(self, path: str, chunks: Iterable[bytes]) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            descriptor = os.open(path, flags, 0o444)
        except (FileNotFoundError, FileExistsError):
            descriptor = os.open(self._cleared(path), flags, 0o444)
        try:
            for chunk in chunks:
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]
        finally:
            os.close(descriptor)

    def take(self, index: int, start: int, tag: str, chunks: Iterable[bytes], count: Callable[[int], None]) -> None:
        """What has arrived stays if `chunks` raises, so that the next try goes on from there."""
        name, size, checksum = self.plan["files"][index]
        incoming, digest = self.incoming(name), versions.hasher(checksum, size)
        with open(incoming, "ab") as file:
            # The shell of a connection that was cut may still be writing. Not every file system has locks.
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            file.truncate(start)
            versions.write(incoming + ".tag", json.dumps(tag))
            for chunk in versions.chunks_of(incoming):
                digest.update(chunk)
            for chunk in chunks:
                digest.update(chunk)
                count(file.write(chunk))
        try:
            _confirm(name, checksum, digest.hexdigest(), next(versions.chunks_of(incoming), b""))
        except DataError:
            os.remove(incoming)
            raise
        os.chmod(incoming, os.stat(incoming).st_mode & 0o444)
        os.rename(incoming, self._cleared(self.path_of(name)))

    def finish(self) -> None:
        if not os.path.exists(self.part + "/plan"):
            return
        plan = self.plan
        files: Any = []
        for name, size, checksum in plan["files"]:
            path = self.path_of(name)
            files.append([name, size_of(path) if size is None else size, checksum or versions.checksum_of(path)])
        manifest: Any = {"version": plan["version"] or files[0][2], "files": files, "links": dict(plan["links"])}
        manifest["download"] = files[0][1:] if plan["is_a_download"] else None
        if plan["unpack"]:
            self._unpack(self.path_of(files[0][0]), plan["limit"] or max(100 * files[0][1], _LEAST_LIMIT), manifest)
        for name, text in plan["texts"].items():
            self._create(self.files + name, [text.encode()])
            files.append([name, len(text), hashlib.sha256(text.encode()).hexdigest()])
        for name, target in manifest["links"].items():
            os.symlink(target, self._cleared(self.files + name))
        os.makedirs(self.files, exist_ok=True)
        versions.set_folder_modes(self.files, False)
        self._publish(manifest)

    def _unpack(self, archive: str, limit: int, manifest: Any) -> None:
        """One that stays packed is only read through, so that a node can unpack it with no check of its own."""
        found: Any = {}
        try:
            for name, kind, size, more in archives.members(archive, limit):
                if self.plan["unpack"] == "later":
                    continue
                if kind == "folder":
                    os.makedirs(self.files + name, exist_ok=True)
                elif kind == "link":
                    manifest["links"][name] = more
                elif kind == "same":
                    _link_or_copy(self.files + os.path.normpath(more), self._cleared(self.files + name))
                    found[name] = [name, *found[os.path.normpath(more)][1:]]
                else:
                    found[name] = [name, size, self._extracted(name, size, more, name in found)]
        except archives.DAMAGE as error:
            raise DataError(f"the archive can't be read: {error}", "Check its source, and give its `sha256`.") from None
        if self.plan["unpack"] == "now":
            manifest["files"] = list(found.values())

    def _extracted(self, name: str, size: int, opened: Any, is_repeated: bool) -> str:
        digest = hashlib.sha256()
        with opened() as member:
            chunks = (digest.update(chunk) or chunk for chunk in iter(lambda: member.read(CHUNK), b""))  # type: ignore[func-returns-value]
            if is_repeated or size_of(self.files + name) != size:
                self._create(self.files + name, chunks)
            for _ in chunks:
                continue
        return digest.hexdigest()

    def _publish(self, manifest: Any) -> None:
        top = self.top if self.is_repair else self.part
        versions.write(top + "/version", manifest["version"])
        versions.write(f"{top}/{MANIFEST}", json.dumps(manifest))
        for name in {*os.listdir(self.part)} - {"files", "version", MANIFEST}:
            os.remove(f"{self.part}/{name}")
        if not self.is_repair and os.path.isdir(self.top) and not os.path.exists(f"{self.top}/{MANIFEST}"):
            # A purge has taken its manifest. What it left must not pass for the whole.
            versions.remove(self.top)
        if not self.is_repair:
            with contextlib.suppress(OSError):
                os.rename(self.part, self.top)
        self.abandon()

    def abandon(self) -> None:
        if os.path.isdir(self.part):
            versions.remove(self.part)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def _confirm(name: str, expected: "str | None", found: str, head: bytes) -> None:
    if expected == found:
        return
    if head[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")) and ".htm" not in name:
        fix = "Use the file's own address. If it needs a login, put that in the URL or in `token_secret`."
        raise DataError(f"a web page came in place of {name}, as a login page would", fix)
    if expected:
        fix = "If its source has changed, change its `sha256` or its `update`. Otherwise try again."
        raise DataError(f"{name} has the checksum {found}, and not {expected}", fix)
