"""Bringing files into a staging folder: the small ones as one archive, and each large one so that it can resume."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.storage.fetching.listing import STAMP, RemoteFile, Source

LARGE_BYTES = 32 << 20
_CHANGED = 75


@dataclass
class Download:
    staging: Path
    arrived: Callable[[str, str], None]
    """It gets a file's name and the path of its whole copy."""
    arrived_together: Callable[[str, str, Mapping[str, RemoteFile]], bool]
    """It gets a folder's name, its copy, and the files in it by their last names. It may decline to take it whole."""
    progress: Callable[[int], None]
    unreadable: dict[str, str] = field(default_factory=dict)
    changing: list[str] = field(default_factory=list)
    """The job wrote to these while they travelled."""

    def bring(self, files: Mapping[str, RemoteFile]) -> None:
        together: dict[Source, dict[str, RemoteFile]] = {}
        alone = {name: file for name, file in files.items() if _goes_alone(file)}
        for name, file in files.items():
            if name not in alone:
                together.setdefault(file.source, {})[name] = file
        for source, small in together.items():
            self._as_one_archive(source, small)
        for name, file in alone.items():
            self._alone(name, file)

    def _as_one_archive(self, source: Source, files: Mapping[str, RemoteFile]) -> None:
        shutil.rmtree(folder := self.staging / "unpacked", ignore_errors=True)
        folder.mkdir()
        names = "".join(f"./{file.path}\0" for file in files.values()).encode()
        # BusyBox's tar may take no list of names, so several archives follow each other.
        script = f"cd {shell.quote(source.folder)} && head -c {len(names)} | LC_ALL=C xargs -0 tar -cf -"
        # Python's tarfile takes several times as long for each small file.
        with (self.staging / "said").open("w+", errors="replace") as said:
            tar = subprocess.Popen(
                ["tar", "--ignore-zeros", "-xof", "-"], cwd=folder, stdin=subprocess.PIPE, stderr=said, bufsize=0
            )

            def unpack(chunk: bytes) -> None:
                assert tar.stdin
                with suppress(BrokenPipeError):
                    tar.stdin.write(chunk)
                self.progress(len(chunk))

            try:
                errors = source.transport.run(script, feed=[names], on_output=unpack).errors
            except BaseException:
                tar.communicate()
                self._take_the_whole(folder, files)
                raise
            tar.communicate()
            if tar.returncode and not errors:
                self._take_the_whole(folder, files)
                said.seek(0)
                raise OSError(0, said.readline().strip().rpartition(": ")[2])
        if not (errors or tar.returncode):
            files = self._take_folders(folder, files)
        self._take_all(folder, files, errors, is_whole=not tar.returncode)
        shutil.rmtree(folder)

    def _take_folders(self, top: Path, files: Mapping[str, RemoteFile]) -> dict[str, RemoteFile]:
        """Returns the files that are left to be taken one by one, which for many small ones takes most of the time."""
        folders: dict[str, dict[str, RemoteFile]] = {}
        for name, file in files.items():
            folder, _, last = name.rpartition("/")
            folders.setdefault(folder, {})[last] = file
        left: dict[str, RemoteFile] = {}
        for folder, inside in folders.items():
            if not (folder and self.arrived_together(folder, f"{top}/{folder}", inside)):
                left |= {f"{folder}/{last}" if folder else last: file for last, file in inside.items()}
        return left

    def _take_the_whole(self, folder: Path, files: Mapping[str, RemoteFile]) -> None:
        for name, file in files.items():
            with suppress(OSError):
                if os.lstat(path := f"{folder}/{file.path}").st_size == file.size and stat.S_ISREG(file.mode):
                    self.arrived(name, path)

    def _take_all(self, folder: Path, files: Mapping[str, RemoteFile], errors: str, is_whole: bool) -> None:
        remarks = dict(re.findall(r"(?m)^tar: (?:can't open ')?\./(.+?)'?: (.*)$", errors))
        for name, file in files.items():
            path, remark = f"{folder}/{file.path}", remarks.get(file.path, "")
            if "changed as we read it" in remark or "shrank" in remark:
                self.changing.append(name)
            # What tar pads with zeros, or can't find any more, is not a file of the job's.
            if "shrank" in remark or "No such file" in remark:
                continue
            if (
                "Read error" not in remark
                and os.path.lexists(path)
                and (is_whole or os.lstat(path).st_size == file.size)
            ):
                self.arrived(name, path)
            else:
                self.unreadable[name] = (remark or errors.strip() or "it did not arrive").rpartition(": ")[2]

    def _alone(self, name: str, file: RemoteFile) -> None:
        if not stat.S_ISREG(file.mode):
            self.unreadable[name] = "it is a link with an odd name"
            return
        stem = short_hash(name)
        part = self.staging / f"{stem}.{short_hash(file.stamp)}.part"
        for stale in set(self.staging.glob(f"{stem}.*.part")) - {part}:
            stale.unlink()
        with part.open("ab") as copy:
            self.progress(start := copy.tell())

            def write(chunk: bytes) -> None:
                self.progress(copy.write(chunk))

            result = file.source.transport.run(_rest_of(file, start), on_output=write)
            is_whole = copy.tell() == file.size
        if result.status == _CHANGED or (not is_whole and not result.errors):
            self.changing.append(name)
        if is_whole and not result.errors:
            os.utime(part, (file.modified, file.modified))
            self.arrived(name, str(part))
        elif result.errors and "No such file" not in result.errors:
            self.unreadable[name] = result.tail(1).rpartition(": ")[2]
        part.unlink(missing_ok=True)


def _goes_alone(file: RemoteFile) -> bool:
    """Tar writes an odd name in another way in its messages, which then couldn't be matched to the file."""
    return (file.size > LARGE_BYTES and stat.S_ISREG(file.mode)) or "\\" in file.path or not file.path.isprintable()


def _rest_of(file: RemoteFile, start: int) -> str:
    # The name's bytes may be no text at all.
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(f"{file.source.folder}/{file.path}"))
    rest = f"head -c {file.size - start}"
    read = f'tail -c +{start + 1} "$file" | {rest}' if start else f'{rest} "$file"'
    return f"""export LC_ALL=C; file=$(printf '{escaped}/') && file=${{file%/}}
{read}
[ "$(stat -c '{STAMP}' "$file")" = '{file.stamp}' ] || exit {_CHANGED}"""


def unwritable(error: OSError, target: Path) -> GpuyardError:
    return GpuyardError(f"{error.filename or target} can't be written: {error.strerror}.", "Choose another `--out`.")
