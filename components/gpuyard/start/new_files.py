"""Making files without replacing any, so that they can all be taken back."""

import shutil
from contextlib import ExitStack
from pathlib import Path


def make_folder(path: Path, undo: ExitStack) -> None:
    """Undoing this also removes whatever was put in the new folder."""
    if not path.is_dir():
        make_folder(path.parent, undo)
        path.mkdir()
        undo.callback(shutil.rmtree, path, ignore_errors=True)


def make_file(path: Path, text: str, undo: ExitStack, mode: int = 0o666) -> None:
    make_folder(path.parent, undo)
    path.touch(mode, exist_ok=False)
    undo.callback(path.unlink, missing_ok=True)
    path.write_text(text, encoding="utf-8")


def is_taken(path: Path) -> bool:
    return path.is_symlink() or path.exists()
