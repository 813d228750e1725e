"""The one place where a user's text file becomes a string."""

import io
import json
import os
import re
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gpuyard.findings import Finding, InputError
from gpuyard.spec import ceilings

_QUOTED_OR_COMMENT = re.compile(r"""(?<!\\)"(?:[^"\\]|\\.)*+"|'[^']*'|(?<![^ \t])#(?!SBATCH|PBS|!).*""")
_MOST_LOOK_ALIKES = 200
_LOOK_ALIKES = [
    (r"[\xa0\u2000-\u200a\u202f\u3000]", "a non-breaking or wide space", "Type a plain space there."),
    (r"[\u200b\u2060\ufeff\xad\u2028\u2029\x85]", "an invisible character", "Type that part again."),
    (r"(?<![^\s=\[{,])[\u2018\u201c\u201e]", "a typographic quote mark", "Type ' or \" there."),
    (r"(?<!\S)[\u2013\u2014\u2212](?=[-A-Za-z0-9])", "a dash that is no hyphen", "Type - or -- there."),
]


def shown(path: Path) -> str:
    """Returns the path for a message, which is relative if it is below the current folder."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def from_folder(folder: Path, written: str) -> Path:
    """Path.expanduser raises for an unknown `~user`, while this returns a path that doesn't exist."""
    return folder / (written if "\0" in written else os.path.expanduser(written))  # noqa: PTH111


def is_file(path: Path) -> bool:
    """Path.is_file raises for a name that is too long, or a folder that may not be entered."""
    return os.path.isfile(path)  # noqa: PTH113


def read_text(path: Path, as_it_is: bool = False, most_bytes: int = ceilings.FILE_BYTES) -> str:
    """Reads UTF-8, or UTF-16 or UTF-32 with its mark, and gives plain newlines.

    Unless `as_it_is`, it refuses what a web page or a word processor leaves, outside quotes and comments.
    """
    try:
        data = _read_bytes(path, most_bytes)
    except OSError as error:
        raise InputError(_fault(path, None, f"The file can't be read: {error.strerror}.", "Check the path.")) from None
    # Only a byte order mark counts. What json guesses without one, such as utf-16-le, would let binary files in.
    encoding = detected if (detected := json.detect_encoding(data)) in ("utf-16", "utf-32") else "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(_fault(path, line, f"This is not {encoding.upper()} text.", "Save it as UTF-8.")) from None
    # Files that were joined have a mark each, and DOS ends one with Ctrl-Z.
    text = re.sub(r"(?m)^\ufeff", "", text).removesuffix("\x1a")
    if "\0" in text:
        cause = "It holds a NUL, so it is binary, or UTF-16 without its mark."
        raise InputError(_fault(path, text.count("\n", 0, text.index("\0")) + 1, cause, "Save it as UTF-8."))
    if not as_it_is and not text.isascii() and (faults := list(islice(_look_alikes(path, text), _MOST_LOOK_ALIKES))):
        raise InputError(*faults)
    return text


def _read_bytes(path: Path, most: int) -> bytes:
    """A pipe is read too, for /dev/stdin and `<(command)`."""
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        what = "a folder" if stat.S_ISDIR(mode) else "a device or a socket"
        raise InputError(_fault(path, 1, f"This is {what}, and not a file.", "Name a text file."))
    # Without O_NONBLOCK, opening a pipe waits for a writer that may never come.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # noqa: PTH123
        os.set_blocking(file.fileno(), True)
        data = file.read(most + 1)
    if len(data) > most:
        size = f"{most >> 20} MB" if most >> 20 else f"{most >> 10} KB"
        cause, fix = f"The file passes {size} here.", "Check that it is the right one, or split it."
        raise InputError(Finding("too-large", "error", shown(path), data.count(b"\n", 0, most) + 1, cause, fix))
    if not data and stat.S_ISFIFO(mode):
        raise InputError(_fault(path, 1, "This is a pipe, and nothing writes to it.", "Name a text file."))
    return data


def _look_alikes(path: Path, text: str) -> Iterator[Finding]:
    """Finds characters that look like ASCII to a person but not to a program, at most one on each line."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.isascii():
            continue
        bare = _QUOTED_OR_COMMENT.sub(lambda found: "x" * len(found[0]), line)
        for pattern, what, fix in _LOOK_ALIKES:
            if found := re.search(pattern, bare):
                cause = f"Column {found.start() + 1} has {what} (U+{ord(found[0]):04X})."
                yield _fault(path, number, cause, f"{fix} If you mean it, put it between quotes.")
                break


def _fault(path: Path, line: int | None, cause: str, fix: str) -> Finding:
    return Finding("file", "error", shown(path), line, cause, fix)
