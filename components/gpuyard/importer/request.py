"""Converts the directives that schedulers have in common to a job's keys."""

import re

from gpuyard import shell
from gpuyard.importer.draft import JobDraft
from gpuyard.importer.header import Option
from gpuyard.spec.base import STAND_IN

_UNFILLED = re.compile(r"[<>$\[\]{}]|^$|^(?i:(your|my)[_-]?(project|account|alloc)\w*|project_?id|account|x{3,})$")
_MOST_INDICES = 100_000


def unreadable(draft: JobDraft, option: Option, example: str) -> None:
    written = f"{option.name}={option.text}"
    draft.fault(option.line, f"`{written}` can't be read, so the rules don't count it.", f"Write it like {example}.")
    draft.differs(option.line, f"`{written}` can't be read.")


def count(draft: JobDraft, option: Option | None, example: str) -> int | None:
    if option and re.fullmatch(r"[0-9]{1,6}", option.text):
        return int(option.text)
    if option:
        unreadable(draft, option, example)
    return None


def account(draft: JobDraft, option: Option | None) -> None:
    if option:
        draft.set("account", STAND_IN if _UNFILLED.search(option.text) else option.text, option.line)


def gpus(draft: JobDraft, number: int, model: str | None, line: int) -> None:
    draft.gpus = number
    if not number:
        return
    known = next((name for name, word in draft.site.gpu_types.items() if word == model), None)
    if model and not known and model != model.lower() and draft.dialect.gpu_types_have_case:
        # gpuyard's guess would be in lower case.
        draft.cluster["gpu_types"] = {model: model}
    draft.set("gpus", f"{known or model}:{number}" if model else number, line)


def directive(draft: JobDraft, name: str, option: Option) -> None:
    draft.put("directives", name, True if option.value is None else option.value, option.line)
    if shell.PLACEHOLDER.search(option.text):
        draft.differs(option.line, f"`{option.name}` has a placeholder.")


def array(draft: JobDraft, option: Option) -> None:
    ranges, _, throttle = option.text.partition("%")
    indices: list[int] = []
    for written in ranges.split(","):
        found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", written)
        these = range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)) if found else range(0)
        if not 0 < len(these) <= _MOST_INDICES - len(indices):
            unreadable(draft, option, "0-9")
            return
        indices += these
    indices = sorted(set(indices))
    draft.set("array", len(indices), option.line)
    if throttle or indices != list(range(max(len(indices), 2))):
        draft.differs(option.line, "`array` counts from 0, and has no limit.")


def queue(draft: JobDraft, option: Option | None, others: dict[str, Option]) -> None:
    """A profile's queue can stand for a partition with directives, which are then taken from `others`."""
    name = option.text if option else ""
    if option and "," in name:
        name = name.partition(",")[0]
        draft.differs(option.line, "It may go to several queues.")
    matches = {
        key: [written for written in known.directives if written in others]
        for key, known in draft.site.queues.items()
        if (known.name or key) == (name or "none")
        and all(others[written].value == value for written, value in known.directives.items() if written in others)
    }
    best = max(matches, key=lambda key: len(matches[key]), default=None)
    if best and (option or matches[best]):
        lines = [others.pop(written).line for written in matches[best]]
        draft.set("queue", best, option.line if option else lines[0])
    elif option:
        draft.set("queue", name, option.line)
