"""Converts the directives that schedulers have in common to a job's keys."""

import re
from collections.abc import Sequence

from gpuyard import shell
from gpuyard.importer.draft import STAND_IN, Draft
from gpuyard.importer.header import Option
from gpuyard.importer.words import Part, plain

_UNFILLED = re.compile(r"[<>$\[\]{}]|^$|^(?i:(your|my)[_-]?(project|account|alloc)\w*|project_?id|account|x{3,})$")
_MOST_INDICES = 100_000


def unreadable(draft: Draft, option: Option, example: str) -> None:
    written = f"{option.name}={option.text}"
    draft.note(option.line, f"`{written}` is left out: the scheduler can't read it. Set it like `{example}`.")


def count(draft: Draft, option: Option | None, example: str) -> int | None:
    if option and re.fullmatch(r"[0-9]{1,6}", option.text):
        return int(option.text)
    if option:
        unreadable(draft, option, example)
    return None


def account(draft: Draft, option: Option | None) -> None:
    if option:
        draft.set("account", STAND_IN if _UNFILLED.search(option.text) else option.text, option.line)


def gpus(draft: Draft, number: int, model: str | None, line: int) -> None:
    draft.gpus = number
    if not number:
        return
    known = next((name for name, word in draft.site.gpu_types.items() if word == model), None)
    if model and not known and model != model.lower() and draft.dialect.gpu_types_have_case:
        # gpuyard's guess would be in lower case.
        draft.cluster["gpu_types"] = {model: model}
    draft.set("gpus", f"{known or model}:{number}" if model else number, line)


def directive(draft: Draft, name: str, option: Option) -> None:
    draft.put("directives", name, True if option.value is None else option.value, option.line)
    draft.note(option.line, f"`{option.name}` has no key of its own, so it goes to `directives`.")


def log_option(draft: Draft, option: Option) -> None:
    draft.note(option.line, f"`{option.name}` is left out: output and errors go to <dir>/logs, for `gpuyard logs`.")


def variables(draft: Draft, items: Sequence[str], line: int) -> None:
    for name, has_value, value in (item.partition("=") for item in items):
        if not has_value or not re.fullmatch(shell.NAME, name):
            draft.note(line, f"`{name}` is left out: it has no value here. Give it one under `env`.")
        elif secret := re.fullmatch(r'"?\$\{(\w+)\}"?', value):
            draft.variables.append((line, name, (Part("variable", secret[1], True),)))
        else:
            draft.variables.append((line, name, plain(value)))


def array(draft: Draft, option: Option, variable: str) -> str | None:
    """gpuyard counts from 0, so `setup` puts the script's own index back. Returns the limit after `%`."""
    ranges, _, throttle = option.text.partition("%")
    indices: list[int] = []
    for written in ranges.split(","):
        found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", written)
        these = range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)) if found else range(0)
        if not 0 < len(these) <= _MOST_INDICES - len(indices):
            unreadable(draft, option, "array: 10")
            return None
        indices += these
    indices = sorted(set(indices))
    draft.set("array", len(indices), option.line)
    first, step = indices[0], indices[1] - indices[0] if indices[1:] else 1
    if indices != list(range(first, indices[-1] + 1, step)):
        draft.first_in_setup.append(f"indices=({' '.join(map(str, indices))})")
        index = "${indices[ARRAY_INDEX]}"
    elif (first, step) == (0, 1) and (
        variable == "SLURM_ARRAY_TASK_ID" or (variable == "PBS_ARRAY_INDEX" and indices[1:])
    ):
        return throttle
    else:
        index = f"$((ARRAY_INDEX{f' * {step}' * (step > 1)} + {first}))"
    if not draft.dialect.launcher and draft.nodes > 1:
        # The scheduler's own variables are not sent to the other nodes.
        draft.first_in_setup.append(f"export SCRIPT_INDEX={index}")
        draft.put("env", variable, "${SCRIPT_INDEX}", option.line)
    draft.first_in_setup.append(f"export {variable}={index}")
    draft.note(option.line, f"gpuyard counts an array from 0, so `setup` gives {variable} the script's own values.")
    return throttle


def queue(draft: Draft, option: Option | None, others: dict[str, Option]) -> None:
    """A profile's queue can stand for a partition with directives, which are then taken from `others`."""
    name = option.text if option else ""
    if option and "," in name:
        name = name.partition(",")[0]
        draft.note(option.line, f"A job has one `queue`, so only `{name}` is kept of `{option.value}`.")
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
