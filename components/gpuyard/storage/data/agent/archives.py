"""Reading an archive that someone else made, of which nothing may lead outside its folder."""

import functools
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from typing import Any, Iterator

from gpuyard.storage.data.agent.downloads import DataError

_MOST_MEMBERS = 2000000
_FIX = "Get it from a source that you trust, or leave out `unpack`."


def _in_a_zip(path: str) -> Iterator[Any]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, "link", 0, archive.open(member).read(4096).decode(errors="replace")
            else:
                kind = "folder" if member.filename.endswith("/") else "file"
                yield member.filename, kind, member.file_size, functools.partial(archive.open, member)


def _in_a_tar(path: str) -> Iterator[Any]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, "file", member.size, functools.partial(archive.extractfile, member)
            else:
                kind = "folder" if member.isdir() else "link" if member.issym() else "same" if member.islnk() else ""
                yield member.name, kind, 0, member.linkname


def _leads_out(name: str) -> bool:
    return name.startswith("/") or ".." in name.split("/")


def _link_leads_out(name: str, target: str) -> bool:
    """A `..` after a name could go up from wherever another link has led."""
    climbs_late = re.search(r"(^|/)(?!\.\.(/|$))[^/]+/(.*/)?\.\.(/|$)", re.sub(r"^(\./)+", "", target))
    return bool(climbs_late) or _leads_out(posixpath.normpath(posixpath.join(posixpath.dirname(name), target)))


def members(path: str, limit: int) -> Iterator[Any]:
    """Yields each one's name, kind and size, and then its link's target or a function that opens it."""
    is_tar = tarfile.is_tarfile(path)
    if not (is_tar or zipfile.is_zipfile(path)):
        raise DataError("it is no zip or tar archive", "Leave out `unpack`.")
    kinds, total = {".": "folder"}, 0
    for written, kind, size, more in _in_a_tar(path) if is_tar else _in_a_zip(path):
        name, total = posixpath.normpath(written), total + size
        above = [name[:end] for end, letter in enumerate(name) if letter == "/"]
        is_below_a_link = any(kinds.setdefault(folder, "folder") != "folder" for folder in above)
        is_bad_link = kind == "link" and _link_leads_out(name, more)
        if _leads_out(written) or is_below_a_link or is_bad_link or kinds.setdefault(name, kind) != kind:
            raise DataError(f"its member {written!r} leads outside its folder", _FIX)
        if not kind or (kind == "same" and (_leads_out(more) or kinds.get(posixpath.normpath(more)) != "file")):
            raise DataError(f"its member {written!r} is a device, or a link to no file of its own", _FIX)
        if total > limit or len(kinds) > _MOST_MEMBERS:
            cause = f"it unpacks to over {limit >> 20:,} MB or {_MOST_MEMBERS:,} files"
            raise DataError(cause, "If that is right, raise its `max_unpacked`, or leave out `unpack`.")
        yield name, kind, size, more


DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
