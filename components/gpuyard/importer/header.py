"""Finds the directives that a scheduler would read in a script, and splits them into options."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import Finding
from gpuyard.importer.draft import Dialect, JobDraft
from gpuyard.interfaces.scheduler import scheduler_of, schedulers
from gpuyard.plan.job_script import other_scheduler
from gpuyard.spec.base import STAND_IN
from gpuyard.spec.job_script import IGNORED_DIRECTIVE, ScriptRequest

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


def options_in(text: str, draft: JobDraft, parse: Callable[[str, list[str], int], Option | None]) -> Iterator[Option]:
    """`parse` gets a word, the words after it and their line. It removes from those any that it takes as a value."""
    program = scheduler_of(draft.site.kind).submit_program
    for line, words in _directive_lines(text, draft):
        while words:
            if option := parse(word := words.pop(0), words, line):
                draft.options[option.name] = option.text
                yield option
            elif word in ("hetjob", "packjob"):
                draft.fault(line, "gpuyard can't follow a job of several parts.", "Make a job of each.", "error")
            else:
                draft.fault(line, f"`{word}` is no option, and {program} may refuse the script.", "Remove it.")
                draft.differs(line, f"`{word}` is no option.")


def keep_last(option: Option, options: dict[str, Option], draft: JobDraft, dash: str = "") -> None:
    if (earlier := options.get(option.name)) and earlier.value != option.value:
        cause = f"`{dash}{option.name}` has no effect here: line {option.line} sets it again, and wins."
        draft.fault(earlier.line, cause, "Keep one of the two.")
    options[option.name] = option


def _directive_lines(text: str, draft: JobDraft) -> Iterator[tuple[int, list[str]]]:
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
                draft.fault(
                    number, f"`{mark}` is a comment to the scheduler.", f"Write {_MARKS[kind]}, if you mean it."
                )
        elif mark != _MARKS[kind]:
            draft.fault(number, f"The script is read for {kind}, so the rules don't see this line.", "Remove it.")
            draft.differs(number, "It has directives for two schedulers.")
        elif after_a_command or (indent and not is_loose):
            why = "follows a command" if after_a_command else "is indented"
            cause, fix = f"The scheduler ignores a directive that {why}.", "Move it to the others, or remove it."
            rule = IGNORED_DIRECTIVE if _is_missed(rest, text.split("\n")[:number], draft) else "script"
            draft.faults.append(Finding(rule, "warning", draft.file, number, cause, fix))
        else:
            while is_loose and rest.endswith("\\"):
                rest = rest[:-1] + next(lines, (0, ""))[1].removeprefix(mark)
            draft.directives.append(rest.strip())
            yield number, _words(rest, draft.dialect)


def _is_missed(directive: str, so_far: Sequence[str], draft: JobDraft) -> bool:
    """One that is in a script for another job, or that repeats an option from above, may be meant to have no effect."""
    commands = "\n".join(line for line in so_far if not line.lstrip().startswith("#"))
    is_quoted = "<<" in commands or commands.count('"') % 2 or commands.count("'") % 2
    option = re.match(r"\s*(-l\s*\w+|-[\w-]+)", directive)
    return bool(option and not is_quoted and not any(option[1] in other for other in draft.directives))


def request_of(text: str, file: str, dialect: Dialect, cluster: BatchCluster) -> ScriptRequest:
    """Reads the directives of a job's `script`."""
    dialect.read(text, draft := JobDraft(file, dialect, cluster))
    if not draft.directives:
        for kind, mark in _MARKS.items():
            if kind != cluster.kind and (found := re.search(rf"(?m)^{mark}\s", text)):
                cause, fix = (
                    f"This is a {kind} script, and its cluster has {cluster.kind}.",
                    "Choose another `cluster`.",
                )
                draft.fault(text.count("\n", 0, found.start()) + 1, cause, fix, "error")
        draft.faults += filter(None, [other_scheduler(text, file)])
    if draft.keys.get("account") == STAND_IN:
        del draft.keys["account"]
    start = draft.starts_in or ("~" if dialect.starts_at_home else None)
    return ScriptRequest(
        draft.directives, draft.options, draft.keys, draft.lines, dialect.submit_variable, start, draft.faults
    )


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
