"""The one place where a user's text file becomes a string."""

import codecs
import os
from pathlib import Path

from gpuyard.findings import Finding, InputError

_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def shown(path: Path) -> str:
    """The path as messages give it: relative, where it is below the current folder."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def read_text(path: Path) -> str:
    """Reads UTF-8, or UTF-16 with its mark, and gives plain newlines."""
    try:
        data = path.read_bytes()
        text = data.decode(_BYTE_ORDER_MARKS.get(data[:2], "utf-8-sig"))
    except OSError as error:
        cause = f"The file can't be read: {error.strerror}."
        raise InputError(Finding("file", "error", shown(path), None, cause, "Check the path.")) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        finding = Finding("file", "error", shown(path), line, "This is not UTF-8 text.", "Save it as UTF-8.")
        raise InputError(finding) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
