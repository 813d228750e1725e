"""What Git says of a folder. Each answer is empty outside a repository, and without Git."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path


def _ask(folder: Path, *arguments: str) -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        return os.fsdecode(done.stdout)
    return ""


def files_in(folder: Path) -> set[str]:
    """A repository within it is listed by its folder's name."""
    listed = _ask(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return {name.rstrip("/") for name in listed.split("\0")} - {"", "."}


def commit_of(folder: Path) -> tuple[str | None, bool | None]:
    """Returns the commit, and whether the folder differs from it."""
    lines = _ask(folder, "status", "--porcelain=v2", "--branch", "--", ".").splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None)
    if commit is None:
        return None, None
    return None if commit == "(initial)" else commit, any(not line.startswith("#") for line in lines)
