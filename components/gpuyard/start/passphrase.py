"""The passphrase that Pulumi encrypts a stack's secrets with."""

import os
import secrets
from contextlib import ExitStack
from pathlib import Path

from gpuyard.findings import GpuyardError
from gpuyard.start.new_files import make_file

FILE_VARIABLE = "PULUMI_CONFIG_PASSPHRASE_FILE"


def is_given() -> bool:
    if "PULUMI_CONFIG_PASSPHRASE" in os.environ:
        return True
    if (named := os.environ.get(FILE_VARIABLE)) and not Path(named).is_file():
        raise GpuyardError(f"{FILE_VARIABLE} is {named}, which is no file.", "Correct it, or unset it.")
    return bool(named)


def own_file() -> Path:
    """One file serves all of a user's projects. It is outside them, so that it is never copied with one."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "gpuyard/passphrase"


def make_own_file(undo: ExitStack) -> None:
    if not own_file().exists():
        make_file(own_file(), f"{secrets.token_urlsafe(32)}\n", undo, 0o600)


def variables() -> dict[str, str]:
    """Returns the variables to add for Pulumi. It runs in another folder, so the file's path is made absolute."""
    if "PULUMI_CONFIG_PASSPHRASE" in os.environ:
        return {}
    return {FILE_VARIABLE: str(Path(os.environ.get(FILE_VARIABLE) or own_file()).absolute())}
