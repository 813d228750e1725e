"""The files of a folder by its .gitignore files, for where Git itself can't be asked."""

import os
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from gpuyard.plan.build_inputs import PRIVATE_FOLDERS
from gpuyard.spec.text_file import read_text

NEVER_UPLOADED = (".git", "__pycache__")
Rules = list[tuple[str, GitIgnoreSpec]]
"""Each .gitignore with its folder, which ends in a slash. A Path for each file would treble the time."""


def walked(folder: Path, root: Path) -> Iterator[str]:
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
        if entry.name in NEVER_UPLOADED or entry.path in private or _is_ignored(entry.path, is_folder, rules):
            continue
        if is_folder:
            yield from _walk(Path(entry.path), rules, private)
        elif entry.is_symlink() or entry.is_file():
            yield entry.path
