"""A script's directive lines: which of them a scheduler reads, and as which words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gpuyard.importer.draft import Draft
from gpuyard.spec.cluster import Kind

MARKS: dict[Kind, str] = {"slurm": "#SBATCH", "pbs": "#PBS"}
_PIECE = re.compile(r"""\\(.)|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|(<[^<>]*>|[^\s])|(\s+)""")
# Between qsub's quotes a backslash is text.
_PBS_PIECE = re.compile(r"""\\(.)|"([^"]*)"|'([^']*)'|(<[^<>]*>|[^\s])|(\s+)""")


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None
    line: int


def kind_of(text: str, preferred: Kind | None) -> Kind:
    marked = [kind for kind, mark in MARKS.items() if re.search(rf"^[ \t]*{mark}\s", text, re.M)]
    if preferred and (preferred in marked or not marked):
        return preferred
    return marked[0] if marked else "pbs" if "PBS_" in text else "slurm"


def directive_lines(text: str, draft: Draft) -> Iterator[tuple[int, list[str]]]:
    kind, after_a_command = draft.site.kind, False
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        found = re.match(r"(\s*)(#\s*(?:SBATCH|PBS))(\s+-.*|(?<=[HS])\s.*|-.*)", line, re.I)
        if not found:
            after_a_command |= bool(line.strip()) and not line.lstrip().startswith("#")
            continue
        indent, mark, rest = found.groups()
        if mark not in MARKS.values():
            if rest.lstrip().startswith("-"):
                draft.note(number, f"`{mark}` is a comment to the scheduler, so this line is left out.")
        elif mark != MARKS[kind]:
            draft.note(number, f"The script is read for {kind}, so this {mark} line is left out.")
        elif after_a_command or (indent and kind == "slurm"):
            why = "follows a command" if after_a_command else "is indented"
            draft.note(number, f"The scheduler ignores a directive that {why}, so this one is left out.")
        else:
            while kind == "pbs" and rest.endswith("\\"):
                rest = rest[:-1] + next(lines, (0, ""))[1].removeprefix(mark)
            yield number, _words(rest, kind)


def without_continuations(text: str, kind: Kind) -> str:
    """PBS's continued directives as comments, so that they are not read as commands too."""
    if kind != "pbs":
        return text
    return re.sub(r"(?m)^[ \t]*#PBS(.*\\\n)+", lambda found: found[0].replace("\n", "\n#"), text)


def _words(text: str, kind: Kind) -> list[str]:
    """A comma between quotes is kept apart for PBS, as a newline: it doesn't part two resources."""
    words: list[str | None] = [None]
    pieces = (_PBS_PIECE if kind == "pbs" else _PIECE).finditer(text)
    for escaped, double, single, bare, space in (piece.groups() for piece in pieces):
        if bare == "#" and (kind == "slurm" or words[-1] is None):
            break
        if space:
            words.append(None)
            continue
        quoted = double or single or ""
        quoted = quoted if kind == "pbs" else re.sub(r"\\(.)", r"\1", quoted)
        is_one_value = kind == "pbs" and (words[-1] or "").endswith("=")
        words[-1] = (words[-1] or "") + (escaped or bare or (quoted.replace(",", "\n") if is_one_value else quoted))
    return [word for word in words if word is not None]
