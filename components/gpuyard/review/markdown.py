"""Escapes text so that GitHub and GitLab don't read it as Markdown."""

import re
from collections.abc import Iterable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$!]")
_LONGEST_TEXT = 1500


def _one_line(value: str) -> str:
    line = _CONTROL.sub("\ufffd", " ".join(value.split()))
    return line if len(line) <= _LONGEST_TEXT else f"{line[:500]} ... {line[500 - _LONGEST_TEXT :]}"


def _ticks(value: str, fewest: int) -> str:
    """Returns more backticks than any run of them in the value, which therefore can't close them."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", value))])


def code(value: str) -> str:
    value = _one_line(value) or " "
    ticks, space = _ticks(value, 1), " " * ("`" in value)
    return f"{ticks}{space}{value}{space}{ticks}"


def text(value: str) -> str:
    """Keeps the `code` of gpuyard's messages. A zero-width space keeps an @ from notifying anyone."""
    parts = re.split(r"(?<!`)`([^`]+)`(?!`)", _one_line(value))
    return "".join(
        code(part) if index % 2 else _MARKUP.sub(r"\\\g<0>", part).replace("@", "@&#8203;")
        for index, part in enumerate(parts)
    )


def row(*cells: str) -> str:
    """A pipe ends a cell even inside `code`."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |\n"


def fenced(lines: Iterable[str], language: str) -> str:
    body = _CONTROL.sub("\ufffd", "\n".join(lines))
    ticks = _ticks(body, 3)
    return f"{ticks}{language}\n{body}\n{ticks}"
