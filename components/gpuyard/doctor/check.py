"""What one check found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from gpuyard.findings import GpuyardError

State = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    name: str
    state: State
    detail: str
    fix: str | None = None


def ok(name: str, detail: str) -> Check:
    return Check(name, "ok", detail)


def skipped(name: str, why: str) -> Check:
    return Check(name, "skipped", why)


def warning(name: str, cause: str, fix: str) -> Check:
    return Check(name, "warning", cause, fix)


def failed(name: str, cause: str, fix: str, matters: bool = True) -> Check:
    """Only a warning where nothing in the stack depends on it."""
    return Check(name, "failed" if matters else "warning", cause, fix)


def until_it_fails(name: str, checks: Callable[[], Iterable[Check]]) -> list[Check]:
    """An error on the way becomes a failure of this name, after what was found before it."""
    found: list[Check] = []
    try:
        for check in checks():
            found.append(check)
    except GpuyardError as error:
        found.append(failed(name, error.cause, error.fix))
    return found
