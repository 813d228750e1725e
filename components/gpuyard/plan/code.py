"""The files of a `code:` folder, as Git would see them."""

import itertools
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from gpuyard.findings import GpuyardError
from gpuyard.plan.build_inputs import PRIVATE_FOLDERS, unreadable
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import described
from gpuyard.spec.text_file import read_text, shown

_NEVER_UPLOADED = (".git", "__pycache__")
Rules = list[tuple[str, GitIgnoreSpec]]
"""Each .gitignore with its folder, which ends in a slash. A Path for each file would treble the time."""


@dataclass(frozen=True)
class Tree:
    folder: Path
    files: dict[str, str]
    """Relative paths, each with `file SUM`, `program SUM` or `link TARGET`."""

    @cached_property
    def manifest(self) -> dict[str, str]:
        """Maps each file that is not a link to its line as sha256sum prints it."""
        return {
            name: f"{kind.split()[1]}  ./{name}" for name, kind in self.files.items() if not kind.startswith("link")
        }

    @property
    def hash(self) -> str:
        return short_hash(self.files)


def read_tree(folder: Path, root: Path) -> Tree:
    """`root` is the project's folder, whose state and keys are never uploaded."""
    try:
        files = described(folder, _names_in(folder, root))
    except OSError as error:
        raise unreadable(error, ".gitignore") from None
    for name in files:
        if "\\" in name or not name.isprintable():
            cause = f"{shown(folder)} holds {name!r}, and a name with a backslash or a control character can't be sent."
            raise GpuyardError(cause, "Rename it, or list it in .gitignore.")
    return Tree(folder, files)


def changes_in(folders: Collection[Path], root: Path) -> Iterator[int]:
    """Yields 0 at once, and the next number each time that a file changes. It reads only change times."""
    now: dict[str, int] = {}
    rounds, last = itertools.count(), None
    while True:
        with suppress(FileNotFoundError):
            paths = (f"{folder}/{name}" for folder in folders for name in _names_in(folder, root))
            now = {path: os.lstat(path).st_ctime_ns for path in paths}
        if now != last:
            last = now
            yield next(rounds)
        time.sleep(0.5)


def _names_in(folder: Path, root: Path) -> Iterator[str]:
    private, start = {str(root / name) for name in PRIVATE_FOLDERS}, len(_with_slash(folder))
    return (path[start:] for path in _walk(folder, _rules_above(folder), private))


def _with_slash(folder: Path) -> str:
    return f"{str(folder).rstrip('/')}/"


def _rules_in(folder: Path) -> Rules:
    if not (file := folder / ".gitignore").is_file():
        return []
    return [(_with_slash(folder), GitIgnoreSpec.from_lines(read_text(file, as_it_is=True).splitlines()))]


def _rules_above(folder: Path) -> Rules:
    """Reads the rules up to the repository's root. They are dropped if they ignore the folder that the user named."""
    top = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)
    rules = [rule for parent in reversed(folder.parents) if parent.is_relative_to(top) for rule in _rules_in(parent)]
    return [] if _is_ignored(str(folder), True, rules) else rules


def _is_ignored(path: str, is_folder: bool, rules: Rules) -> bool:
    for base, patterns in reversed(rules):
        is_ignored = patterns.check_file(f"{path[len(base) :]}{'/' * is_folder}").include
        if is_ignored is not None:
            return is_ignored
    return False


def _walk(folder: Path, rules: Rules, private: set[str]) -> Iterator[str]:
    rules = rules + _rules_in(folder)
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name in _NEVER_UPLOADED or entry.path in private or _is_ignored(entry.path, is_folder, rules):
            continue
        if is_folder:
            yield from _walk(Path(entry.path), rules, private)
        elif entry.is_symlink() or entry.is_file():
            yield entry.path
