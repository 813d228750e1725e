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


def failed(name: str, cause: str, fix: str, is_fatal: bool = True) -> Check:
    """It is only a warning unless `is_fatal`, which is false where nothing in the stack depends on the check."""
    return Check(name, "failed" if is_fatal else "warning", cause, fix)


def catching_failure(name: str, checks: Callable[[], Iterable[Check]]) -> list[Check]:
    """Runs the checks. An error ends them, and is added as a failed check with this name."""
    found: list[Check] = []
    try:
        for check in checks():
            found.append(check)
    except GpuyardError as error:
        found.append(failed(name, error.cause, error.fix))
    return found
