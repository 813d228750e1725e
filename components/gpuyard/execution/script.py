"""Putting a script together."""

from functools import cache
from pathlib import Path


@cache
def shell_text(file: Path) -> str:
    return file.read_text()
