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
