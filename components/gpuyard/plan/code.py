"""The files of a `code:` folder: those that Git sees, without the project's own."""

import itertools
import os
import re
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuyard.findings import GpuyardError, InputError, Origin
from gpuyard.plan import git
from gpuyard.plan.build_inputs import PRIVATE_FOLDERS, unreadable
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import described
from gpuyard.spec.include import with_includes
from gpuyard.spec.project import Project
from gpuyard.spec.text_file import shown
from gpuyard.spec.yaml_file import read_yaml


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

    @cached_property
    def programs(self) -> list[str]:
        return [name for name, kind in self.files.items() if kind.startswith("program")]

    @cached_property
    def hash(self) -> str:
        return short_hash(self.files)


def read_tree(folder: Path, root: Path, as_format_1: bool = False) -> Tree:
    """`root` is the project's folder, whose state and keys are never uploaded. The first release asked no Git."""
    try:
        files = described(folder, (_walked if as_format_1 else names_in)(folder, root))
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
            paths = (f"{folder}/{name}" for folder in folders for name in names_in(folder, root))
            now = {path: os.lstat(path).st_ctime_ns for path in paths}
        if now != last:
            last = now
            yield next(rounds)
        time.sleep(0.5)


def names_in(folder: Path, root: Path) -> list[str]:
    own = _project_files(root) if root.is_relative_to(folder) else set()
    return sorted(name for name in _visible(folder, root) if f"{folder}/{name}" not in own)


def _visible(folder: Path, root: Path) -> Iterator[str]:
    """Git lists nothing in a folder that it ignores, but the user has named this one."""
    if not (listed := git.files_in(folder)):
        yield from _walked(folder, root)
        return
    private = tuple(f"{root / name}/" for name in PRIVATE_FOLDERS)
    for name in listed:
        if f"{(path := f'{folder}/{name}')}/".startswith(private) or "__pycache__/" in name:
            continue
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISDIR(mode := os.lstat(path).st_mode):
                # Any other is a file that has become a folder, whose own files are listed.
                if Path(path, ".git").exists():
                    yield from (f"{name}/{inner}" for inner in _visible(Path(path), root))
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                yield name


def _walked(folder: Path, root: Path) -> Iterator[str]:
    from gpuyard.plan.gitignore import walked

    return walked(folder, root)


def _project_files(root: Path) -> set[str]:
    """These describe jobs, so an edit of one job would otherwise change the code of all."""
    project = Project.around(root)
    if project is None or project.file.parent != root:
        return set()
    stacks = [path for path in project.stack_files().values() if path.is_file()]
    own = [project.file, *stacks, root / "policies/PulumiPolicy.yaml", root / ".vscode/settings.json"]
    own += [root / f"schemas/{kind}.json" for kind in ("stack", "profile", "include")]
    for program in (root / "__main__.py", root / "policies/__main__.py"):
        own += [program] if program.is_file() and re.search(rb"(from|import) gpuyard", program.read_bytes()) else []
    for path in (path for path in stacks if b"gpuyard:include" in path.read_bytes()):
        with suppress(InputError, TypeError, KeyError, ValueError):
            data: Any = read_yaml(path).data
            own += with_includes(data["config"], Origin(), root).files
    return set(map(str, own))
