"""Deciding which files to bring, and putting each in its place."""

import errno
import filecmp
import os
import shutil
import stat
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpuyard.storage.fetching import ledger
from gpuyard.storage.fetching.download import Download, unwritable
from gpuyard.storage.fetching.ledger import Entry, stamp_of
from gpuyard.storage.fetching.listing import RemoteFile

_STAGING = ".gpuyard-fetch"

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""It gets the bytes to come, and gives a function that counts those that have."""


@dataclass
class Fetched:
    files: int = 0
    unchanged: int = 0
    kept: list[str] = field(default_factory=list)
    """These were changed here, and so were not replaced."""
    backups: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    changing: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


def fetch(files: Mapping[str, RemoteFile], target: Path, root: Path, origin: str, progress: Progress) -> Fetched:
    try:
        with ledger.opened(ledger.folder_for(target, root), origin) as entries:
            (staging := target / _STAGING).mkdir(parents=True, exist_ok=True)
            (staging / ".gitignore").write_text("*\n")
            folder = _Folder(os.path.realpath(target), files, entries)
            wanted = {name: file for name, file in files.items() if folder.wants(name, file)}
            with progress(sum(file.size for file in wanted.values())) as count:
                (download := Download(staging, folder.take, folder.take_folder, count)).bring(wanted)
            # A part of a large file that these patterns didn't ask for is kept for later.
            if not any(staging.glob("*.part")):
                shutil.rmtree(staging)
    except OSError as error:
        raise unwritable(error, target) from None
    folder.fetched.failed |= download.unreadable
    folder.fetched.changing = download.changing
    return folder.fetched


def _status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


@dataclass
class _Folder:
    top: str
    files: Mapping[str, RemoteFile]
    entries: dict[str, Entry]
    fetched: Fetched = field(default_factory=Fetched)
    made: set[str] = field(default_factory=set)
    new: set[str] = field(default_factory=set)
    """These folders were not there before this fetch."""

    def wants(self, name: str, file: RemoteFile) -> bool:
        here = None if name.rpartition("/")[0] in self.new else _status_of(f"{self.top}/{name}")
        entry = self.entries.get(name)
        if stat.S_ISDIR(file.mode):
            # One that can't be made is reported with its files.
            with suppress(OSError):
                if here is None:
                    self._make_folder(name)
                    os.chmod(f"{self.top}/{name}", file.mode & 0o777 | 0o700)
                    self.new.add(name)
            return False
        if not (stat.S_ISREG(file.mode) or stat.S_ISLNK(file.mode)):
            self.fetched.left_out.append(name)
            return False
        if here is None:
            return True
        if entry is None and (here.st_size, int(here.st_mtime)) == (file.size, int(file.modified)):
            entry = self.entries[name] = Entry(file.stamp, stamp_of(here))
        if entry is None:
            return True
        is_as_before = (entry.there, entry.here) == (file.stamp, stamp_of(here))
        if is_as_before and not entry.is_edit:
            self.fetched.unchanged += 1
        # One of the same size may only have been touched or copied, which its content will tell.
        elif is_as_before or (self._is_edited(entry, here) and here.st_size != file.size):
            self.fetched.kept.append(name)
        else:
            return True
        return False

    @staticmethod
    def _is_edited(entry: Entry, here: os.stat_result) -> bool:
        return entry.is_edit or entry.here != stamp_of(here)

    def take(self, name: str, copy: str) -> None:
        try:
            self._put_in_place(name, copy)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.fetched.failed[name] = f"{error.strerror}, on this machine"

    def take_folder(self, name: str, copy: str, files: Mapping[str, RemoteFile]) -> bool:
        """A rename replaces only a folder that is empty, so it can destroy nothing."""
        if name not in self.new or any(file.path != f"{name}/{last}" for last, file in files.items()):
            return False
        try:
            found = {entry.name: entry.stat(follow_symlinks=False) for entry in os.scandir(copy)}
            if found.keys() != files.keys() or not all(stat.S_ISREG(status.st_mode) for status in found.values()):
                return False
            for last, status in found.items():
                if status.st_mode & 0o7777 != files[last].mode & 0o777:
                    os.chmod(f"{copy}/{last}", files[last].mode & 0o777)
            shutil.copymode(f"{self.top}/{name}", copy)
            os.rename(copy, f"{self.top}/{name}")
        except OSError:
            return False
        self.entries |= {f"{name}/{last}": Entry(files[last].stamp, stamp_of(found[last])) for last in found}
        self.fetched.files += len(found)
        return True

    def _put_in_place(self, name: str, copy: str) -> None:
        file, path, status = self.files[name], f"{self.top}/{name}", os.lstat(copy)
        self._make_folder(name.rpartition("/")[0])
        if stat.S_ISLNK(status.st_mode):
            if not self._leads_inside(file, copy, path):
                self.fetched.left_out.append(name)
                return
            status = os.lstat(copy)
        elif status.st_mode & 0o7777 != file.mode & 0o777:
            os.chmod(copy, file.mode & 0o777)
        if (here := _status_of(path)) and not self._gives_way(name, here, copy):
            self.entries[name] = Entry(file.stamp, stamp_of(here), is_edit=True)
            self.fetched.kept.append(name)
            return
        os.replace(copy, path)
        self.entries[name] = Entry(file.stamp, stamp_of(status))
        self.fetched.files += 1

    def _gives_way(self, name: str, here: os.stat_result, copy: str) -> bool:
        """A file that no fetch has brought may be a stale copy or the user's own, so it is moved aside."""
        path, entry = f"{self.top}/{name}", self.entries.get(name)
        if (entry and not self._is_edited(entry, here)) or _are_alike(path, copy):
            return True
        if entry or stat.S_ISDIR(here.st_mode) or here.st_mtime > self.files[name].modified:
            return False
        backup = f"{name}.kept-{time.strftime('%Y%m%d-%H%M%S')}"
        os.rename(path, f"{self.top}/{backup}")
        self.fetched.backups.append(backup)
        return True

    def _make_folder(self, name: str) -> None:
        if name not in self.made:
            if not self._holds(f"{self.top}/{name}"):
                raise OSError(errno.EXDEV, "Its folder is a link that leads elsewhere")
            os.makedirs(f"{self.top}/{name}", exist_ok=True)
            self.made.add(name)

    def _holds(self, path: str) -> bool:
        """Others can write to shared storage, so nothing from there may lead out of the folder."""
        return f"{os.path.realpath(path)}/".startswith(f"{self.top.rstrip('/')}/")

    def _leads_inside(self, file: RemoteFile, copy: str, path: str) -> bool:
        """A link that has the cluster's full path of another result is made relative."""
        leads_to, source = os.readlink(copy), file.source
        if leads_to.startswith(f"{source.folder}/"):
            leads_to = os.path.relpath(leads_to, os.path.dirname(f"{source.folder}/{file.path}"))
            os.remove(copy)
            os.symlink(leads_to, copy)
        return self._holds(os.path.join(os.path.dirname(path), leads_to))


def _are_alike(first: str, second: str) -> bool:
    if os.path.islink(first) or os.path.islink(second):
        return os.path.islink(first) and os.path.islink(second) and os.readlink(first) == os.readlink(second)
    return filecmp.cmp(first, second, shallow=False)
