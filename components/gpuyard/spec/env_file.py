"""Reading .env files as people write them."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from gpuyard import shell
from gpuyard.findings import Finding, InputError
from gpuyard.spec import ceilings
from gpuyard.spec.text_file import read_text, shown

_REFERENCE = re.compile(
    rf"(?:\\|(?=\$\$))(?P<dollar>(?<=\\)\$|\$\$+)|\$\{{(?P<braced>{shell.NAME})\}}|\$(?P<bare>{shell.NAME})"
)
Parts = tuple[str | shell.Variable, ...]


@dataclass(frozen=True)
class Setting:
    text: str
    """This is the value with no variable expanded."""
    parts: Parts
    file: str
    line: int
    length: int
    """This includes the variable's earlier value, where the setting adds to it."""

    @property
    def references(self) -> set[str]:
        return {part.name for part in self.parts if isinstance(part, shell.Variable)}

    @cached_property
    def value(self) -> str:
        """Returns the value as it would be written in a workload's `env`."""
        return "".join(f"${{{p.name}}}" if isinstance(p, shell.Variable) else shell.as_value(p) for p in self.parts)


def read_env_file(path: Path, earlier: Mapping[str, Setting]) -> dict[str, Setting]:
    """Adds this file's settings to the `earlier` files'. No message shows a value, which may be a secret."""
    from dotenv.parser import parse_stream

    settings, faults = dict(earlier), list[Finding]()
    file, total = shown(path), sum(setting.length for setting in earlier.values())
    for found in parse_stream(io.StringIO(read_text(path, most_bytes=ceilings.SCRIPT_BYTES))):
        if found.key is None and not found.error:
            continue
        written, name, text = found.original.string, found.key or "", found.value
        line = found.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        after_sign = written.partition("=")[2]
        quote = after_sign.lstrip()[:1]
        if text is not None and re.match(r"\s+#", after_sign):
            text = ""
        if text is None or "\0" in text or not re.fullmatch(shell.NAME, name):
            cause, fix = "This line is not NAME=value.", "Check its quotes, or start it with #."
        elif quote != "'" and re.search(r"(?<!\\)\$(\(|\{\w+[^\w}])", text):
            cause = f"{name} has a command or a default value, and a .env file is not run."
            fix = "Write the value out, or put it in single quotes to keep it as text."
        else:
            written_out = re.sub(r"^~(?=/|$)", "${HOME}", text) if quote == "~" else text
            parts, before = (text,) if quote == "'" else _parts(written_out), settings.get(name)
            former = before.length if before else 0
            length = len(text) + former * parts.count(shell.Variable(name))
            if (total := total + length - former) > ceilings.VARIABLES:
                raise InputError(*faults, too_long(name, file, line))
            text = text if quote == "'" else text.replace("\\$", "$")
            settings[name] = Setting(text, _added_to(parts, name, before), file, line, length)
            continue
        faults.append(Finding("syntax", "error", file, line, cause, fix))
    if faults:
        raise InputError(*faults)
    return settings


def too_long(name: str, file: str, line: int) -> Finding:
    cause = f"With {name} written out, the variables pass {ceilings.VARIABLES:,} characters."
    return Finding("too-large", "error", file, line, cause, "Look for variables that repeat others.")


def _parts(text: str) -> Parts:
    parts: list[str | shell.Variable] = []
    pending, position = "", 0
    for match in _REFERENCE.finditer(text):
        pending += text[position : match.start()] + (match["dollar"] or "")
        position = match.end()
        if referred := match["braced"] or match["bare"]:
            parts += [pending, shell.Variable(referred)]
            pending = ""
    return (*parts, pending + text[position:])


def _added_to(parts: Parts, name: str, before: Setting | None) -> Parts:
    """`before` is what the variable was set to further up, which `PATH=$PATH:/more` adds to."""
    itself = shell.Variable(name)
    return tuple(chain.from_iterable(before.parts if before and part == itself else [part] for part in parts if part))
