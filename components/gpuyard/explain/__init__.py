"""Why a run failed, or why it waits. The signs and the advice are in signs.yaml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from gpuyard.execution.run import Run
from gpuyard.explain.tracebacks import Traceback, tracebacks_in
from gpuyard.spec.units import format_duration, format_memory

LINES_READ = 400
_END_OF_THE_LOG = 15
_NEAR_THE_END = 40
_LONGEST_LINE = 500


@dataclass(frozen=True)
class Sign:
    name: str
    short: str
    cause: str
    fix: str
    key: str | None = None
    log: str | None = None
    reason: str | None = None
    waiting: str | None = None
    follows: bool = False
    can_start: bool | None = None


@dataclass(frozen=True)
class Explanation:
    sign: str | None
    short: str | None
    cause: str
    fix: str | None = None
    key: str | None = None
    value: str | None = None
    can_start: bool | None = None
    lines: Sequence[str] = field(default_factory=list)


@cache
def signs() -> list[Sign]:
    entries = yaml.load(
        Path(__file__).with_name("signs.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    return [Sign(name, **keys) for name, keys in entries.items()]


def of_a_wait(run: Run) -> Explanation:
    for sign in signs():
        if sign.waiting and re.search(sign.waiting, run.reason or ""):
            return Explanation(sign.name, sign.short, sign.cause, sign.fix, sign.key, None, sign.can_start)
    return Explanation(None, None, f"The cluster says: {run.reason}." if run.reason else "The cluster gives no reason.")


def of_a_failure(run: Run, log: str, request: Mapping[str, Any]) -> Explanation:
    lines = [
        line.rpartition("\r")[2][:_LONGEST_LINE] for line in re.sub(r"\x1b\[[\d;]*\w|\r(?=\n)", "", log).split("\n")
    ]
    lines = [line for line in lines if line.strip() and not line.startswith("gpuyard: run ")]
    is_spread = request.get("nodes", 1) > 1 or request.get("gpus", 0) > 1 or "ChildFailedError" in log
    for sign in signs():
        if sign.reason and (found := re.search(sign.reason, run.reason or "")):
            return _explained(sign, found, [line for line in lines if _sign_in(line, sign)][-3:] or lines[-3:], request)
    # One process dies of its last error. Of several, the first is the cause of the others'.
    start = 0 if is_spread else max(len(lines) - _NEAR_THE_END, 0)
    raised = [each for each in tracebacks_in(lines) if each.end >= start]
    raised = raised if is_spread else raised[-1:]
    taken = {number for each in tracebacks_in(lines) for number in each.numbers}
    loose = [
        Traceback([n], [lines[n]], [lines[n]], is_raised=False)
        for n in range(max(len(lines) - _NEAR_THE_END * (1 + is_spread), 0), len(lines))
        if n not in taken
    ]
    judged = [(each, *verdict) for each in (*raised, *loose) if (verdict := _judged(each))]
    if not judged:
        return (
            Explanation(
                None, None, "gpuyard doesn't know why. This is the end of its log.", lines=lines[-_END_OF_THE_LOG:]
            )
            if lines
            else Explanation(None, None, "gpuyard doesn't know why, and it has no log.")
        )
    telling, sign, found = min(judged, key=lambda each: _precedence(each[0], each[1]))
    return _explained(sign, found, telling.lines[-_END_OF_THE_LOG:], request)


def _precedence(error: Traceback, sign: Sign) -> tuple[int, bool, bool, int]:
    """What the cluster itself did comes first, since a program may die loudly of it. What only follows comes last."""
    return signs().index(sign) if sign.follows else 0, not sign.reason, not error.is_raised, error.end


def _sign_in(text: str, sign: Sign) -> re.Match[str] | None:
    return re.search(sign.log, text) if sign.log else None


def _judged(traceback: Traceback) -> tuple[Sign, re.Match[str]] | None:
    """The last sign takes any exception, so only a traceback is held against it."""
    for sign in signs() if traceback.is_raised else signs()[:-1]:
        for error in reversed(traceback.errors):
            if found := _sign_in(error, sign):
                return sign, found
    return None


def _explained(sign: Sign, found: re.Match[str], lines: Sequence[str], request: Mapping[str, Any]) -> Explanation:
    what = next(filter(None, found.groups()), "").strip().rstrip(".")
    memory, time = request.get("memory_mib"), request.get("time_s")
    value = {"memory": memory and format_memory(2 * memory), "time": time and format_duration(2 * time)}.get(
        sign.key or ""
    )
    short, cause, fix = (text.replace("{what}", what) for text in (sign.short, sign.cause, sign.fix))
    return Explanation(sign.name, short[:80], cause, fix, sign.key, value or None, None, lines)
