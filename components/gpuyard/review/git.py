"""Sets out a change as two folders: the working tree, and a copy of the commit that it branched from."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuyard.findings import GpuyardError
from gpuyard.spec.project import Project

_SUBMODULE = "160000"


@dataclass(frozen=True)
class Change:
    top: Path
    root: Path
    """This is the project's folder in the working tree, and `top` is the repository's."""
    base_root: Path
    base_commit: str
    paths: frozenset[Path]
    """These files were added, changed or deleted. Their paths are relative to `root`."""

    def from_top(self, path: Path | str | None) -> str | None:
        """Turns a path from `root` into one from `top`. Returns None if it is outside the repository."""
        full = Path(os.path.normpath(self.root / (path or "/")))
        return str(full.relative_to(self.top)) if full.is_relative_to(self.top) else None

    def ignores(self, path: Path) -> bool:
        """Tells whether Git ignores the file or it is outside the repository. The path is relative to `root`."""
        if not self.from_top(path):
            return True
        with suppress(GpuyardError):
            return bool(_git(self.root, "check-ignore", "--", str(path)))
        return False


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise GpuyardError("Comparing with a base needs `git`, which is missing.", "Install it.") from None
    if done.returncode:
        raise GpuyardError(f"Git says: {os.fsdecode(done.stderr).strip()}", "Run this in a clone of your repository.")
    return os.fsdecode(done.stdout).removesuffix("\n")


@contextmanager
def change_since(base: str) -> Iterator[Change]:
    """Compares the project around the current folder with `base`. Uncommitted changes count too."""
    root = Project.here().file.parent
    top = Path(_git(root, "rev-parse", "--show-toplevel"))
    try:
        commit = _git(top, "merge-base", "--end-of-options", base, "HEAD")
    except GpuyardError:
        fix = "Check `--base`, and fetch the whole history: `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab."
        raise GpuyardError(f"This clone has no commit that `{base}` and HEAD share.", fix) from None
    tracked = _git(top, "diff", "--name-only", "--no-renames", "-z", commit, "--")
    new = _git(top, "ls-files", "--others", "--exclude-standard", "-z")
    paths = frozenset(Path(os.path.relpath(top / name, root)) for name in (tracked + new).split("\0") if name)
    with TemporaryDirectory(prefix="gpuyard-base-") as scratch:
        copy = Path(scratch).resolve() / top.name
        _check_out(top, commit, copy, copy.with_name(f"{copy.name}.index"))
        base_root = copy / root.relative_to(top)
        base_root.mkdir(parents=True, exist_ok=True)
        yield Change(top, root, base_root, commit, paths)


def _check_out(repository: Path, commit: str, folder: Path, index: Path) -> None:
    """Uses an index of its own, so that the repository is left as it is."""
    # The .gitignore files above a `code` folder count only up to the nearest .git folder.
    (folder / ".git").mkdir(parents=True)
    _git(repository, "read-tree", commit, index=index)
    _git(repository, "checkout-index", "--all", f"--prefix={folder}/", index=index)
    for entry in _git(repository, "ls-files", "--stage", "-z", index=index).split("\0"):
        facts, _, name = entry.partition("\t")
        if facts.startswith(_SUBMODULE) and (repository / name / ".git").exists():
            with suppress(GpuyardError):
                _check_out(repository / name, facts.split()[1], folder / name, index)
