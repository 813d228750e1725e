"""Reading a .env file as people write them."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import Finding, InputError
from gpuyard.spec.text_file import read_text, shown


@dataclass(frozen=True)
class Setting:
    text: str
    """As it stands between the quotes."""
    value: str
    """As `env` would have it."""
    file: str
    line: int


def read_env_file(path: Path) -> dict[str, Setting]:
    """No message shows a value, which may be a secret."""
    from dotenv.parser import parse_stream

    settings, faults = {}, []
    for found in parse_stream(io.StringIO(read_text(path).replace("\xa0", " "))):
        written = found.original.string
        line = found.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if found.key is None and not found.error:
            continue
        is_literal = written.partition("=")[2].lstrip().startswith("'")
        if found.value is None or "\0" in found.value or not re.fullmatch(shell.NAME, found.key or ""):
            cause, fix = "This line is not NAME=value.", "Check its quotes, or start it with #."
        elif not is_literal and re.search(r"(?<!\\)\$(\(|\{\w+[^\w}])", found.value):
            cause = f"{found.key} has a command or a default value, and a .env file is not run."
            fix = "Write the value out, or put it in single quotes to keep it as text."
        else:
            value = shell.as_value(found.value) if is_literal else _expanding(found.value)
            settings[str(found.key)] = Setting(found.value, value, shown(path), line)
            continue
        faults.append(Finding("syntax", "error", shown(path), line, cause, fix))
    if faults:
        raise InputError(*faults)
    return settings


def _expanding(text: str) -> str:
    pieces = [re.sub(rf"\$({shell.NAME})", r"${\1}", piece) for piece in text.split("\\$")]
    return "$".join(piece if n == 0 or not piece.startswith("{") else f"${piece}" for n, piece in enumerate(pieces))
