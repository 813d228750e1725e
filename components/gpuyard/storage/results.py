"""Copying a job's results to this machine."""

import filecmp
import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.remote import archive
from gpuyard.remote.transport import Transport


@dataclass
class Fetched:
    files: int = 0
    kept: list[Path] = field(default_factory=list)
    """These local files were not overwritten, since they are newer than the cluster's and differ from them."""
    skipped: list[str] = field(default_factory=list)


def fetch(transport: Transport, folder: str, target: Path) -> Fetched:
    return unpack(archive.output_of(transport, f"cd {shell.quote(folder)} && tar -cf - .", folder), target)


def unpack(tar_chunks: Iterator[bytes], target: Path) -> Fetched:
    fetched = Fetched()
    stream = io.BufferedReader(archive.ChunkReader(tar_chunks), archive.CHUNK)
    try:
        with tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                _extract(tar, member, target.resolve(), fetched)
        stream.read()
    except OSError as error:
        raise GpuyardError(
            f"{error.filename or target} can't be written: {error.strerror}.", "Choose another `--out`."
        ) from None
    return fetched


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path, fetched: Fetched) -> None:
    path = target / member.name
    link = (path.parent if member.issym() else target) / member.linkname
    # Others can write to shared storage, so nothing from there may lead out of the folder.
    if not all(p.resolve().is_relative_to(target) for p in (path, link)) or member.isdev():
        fetched.skipped.append(member.name)
        return
    (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if member.isdir():
        return
    part = path.with_name(f".{path.name}.part")
    try:
        if member.issym():
            part.symlink_to(member.linkname)
        else:
            source = link.open("rb") if member.islnk() else tar.extractfile(member)
            assert source
            with source, part.open("wb") as file:
                shutil.copyfileobj(source, file, archive.CHUNK)
            os.utime(part, (member.mtime, member.mtime))
        edited = path.is_file() and not path.is_symlink() and path.stat().st_mtime > member.mtime
        if edited and not (part.is_file() and filecmp.cmp(part, path, shallow=False)):
            fetched.kept.append(path)
        else:
            part.replace(path)
            fetched.files += 1
    finally:
        part.unlink(missing_ok=True)
