"""Finds the directives that a scheduler would read in a script, and splits them into options."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from gpuyard.importer.draft import Dialect, Draft
from gpuyard.interfaces.scheduler import scheduler_of, schedulers

_MARKS = {kind: scheduler.directive_mark for kind, scheduler in schedulers().items()}
_ANY_MARK = "|".join(mark.lstrip("#") for mark in _MARKS.values())


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None
    line: int

    @property
    def text(self) -> str:
        return self.value or ""


def kind_of(text: str, preferred: str | None, dialects: Mapping[str, Dialect]) -> str:
    marked = [kind for kind in dialects if re.search(rf"^[ \t]*{_MARKS[kind]}\s", text, re.M)]
    if preferred and preferred in dialects and (preferred in marked or not marked):
        return preferred
    hinted = [kind for kind, dialect in dialects.items() if dialect.sign and dialect.sign in text]
    return [*marked, *hinted, *dialects][0]


def options_in(text: str, draft: Draft, parse: Callable[[str, list[str], int], Option | None]) -> Iterator[Option]:
    """`parse` gets a word, the words after it and their line. It removes from those any that it takes as a value."""
    program = scheduler_of(draft.site.kind).submit_program
    for line, words in _directive_lines(text, draft):
        while words:
            if option := parse(word := words.pop(0), words, line):
                yield option
            else:
                draft.note(line, f"`{word}` is left out: it is no option, and {program} would refuse the script.")


def keep_last(option: Option, options: dict[str, Option], draft: Draft, dash: str = "") -> None:
    if earlier := options.get(option.name):
        draft.note(earlier.line, f"`{dash}{option.name}` is left out here: line {option.line} sets it again, and wins.")
    options[option.name] = option


def _directive_lines(text: str, draft: Draft) -> Iterator[tuple[int, list[str]]]:
    kind, is_loose, after_a_command = draft.site.kind, draft.dialect.has_loose_lines, False
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        found = re.match(rf"(\s*)(#\s*(?:{_ANY_MARK}))(\s.*|-.*)", line, re.I)
        if not found:
            after_a_command |= bool(line.strip()) and not line.lstrip().startswith("#")
            continue
        indent, mark, rest = found.groups()
        if mark not in _MARKS.values():
            if rest.lstrip().startswith("-"):
                draft.note(number, f"`{mark}` is a comment to the scheduler, so this line is left out.")
        elif mark != _MARKS[kind]:
            draft.note(number, f"The script is read for {kind}, so this {mark} line is left out.")
        elif after_a_command or (indent and not is_loose):
            why = "follows a command" if after_a_command else "is indented"
            draft.note(number, f"The scheduler ignores a directive that {why}, so this one is left out.")
        else:
            while is_loose and rest.endswith("\\"):
                rest = rest[:-1] + next(lines, (0, ""))[1].removeprefix(mark)
            yield number, _words(rest, draft.dialect)


def without_continuations(text: str, draft: Draft) -> str:
    """Turns continued directives into comments, so that they are not read as commands too."""
    if not draft.dialect.has_loose_lines:
        return text
    return re.sub(rf"(?m)^[ \t]*{_MARKS[draft.site.kind]}(.*\\\n)+", lambda found: found[0].replace("\n", "\n#"), text)


def _words(text: str, dialect: Dialect) -> list[str]:
    words: list[str | None] = [None]
    for escaped, double, single, bare, space in (piece.groups() for piece in dialect.piece.finditer(text)):
        if bare == "#" and (not dialect.has_loose_lines or words[-1] is None):
            break
        if space:
            words.append(None)
        else:
            so_far = words[-1] or ""
            words[-1] = so_far + (escaped or bare or dialect.unquoted(double or single or "", so_far))
    return [word for word in words if word is not None]
