"""What gpuyard tells a user when something is wrong: a place, a cause and a fix."""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal

Severity = Literal["error", "warning"]
KeyPath = tuple[str | int, ...]
_MOST_NAMES = 100


@dataclass(frozen=True)
class Location:
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    file: str | None
    line: int | None
    message: str
    fix: str

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part is not None)
        return f"{place} {self.severity} [{self.rule}] {self.message}\n  fix: {self.fix}".lstrip()


@dataclass(frozen=True)
class Origin:
    """Where a part of a file was written, so that any key below it can be given its line."""

    locations: Mapping[KeyPath, Location] = field(default_factory=dict)
    path: KeyPath = ()

    def at(self, *keys: str | int) -> "Origin":
        return Origin(self.locations, (*self.path, *keys))

    @property
    def location(self) -> Location:
        """The key's own line or, for a key that was left out, that of the nearest one above it."""
        for length in range(len(self.path), -1, -1):
            if found := self.locations.get(self.path[:length]):
                return found
        return Location()

    def locations_below(self) -> dict[KeyPath, Location]:
        """Returns the locations of this part and of all that it holds, by paths that start from here."""
        depth = len(self.path)
        return {path[depth:]: place for path, place in self.locations.items() if path[:depth] == self.path}

    def finding(self, rule: str, severity: Severity, message: str, fix: str) -> Finding:
        return Finding(rule, severity, self.location.file, self.location.line, message, fix)

    def error(self, rule: str, message: str, fix: str) -> Finding:
        return self.finding(rule, "error", message, fix)

    def warning(self, rule: str, message: str, fix: str) -> Finding:
        return self.finding(rule, "warning", message, fix)


class GpuyardError(Exception):
    """A failure that the user can act on. It is shown as it is, with no traceback."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n  fix: {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class ImageNotFoundError(GpuyardError):
    """Its registry has answered, and has no such image."""


class InputError(GpuyardError):
    """One or more findings that stop the work."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.findings = findings


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def in_file_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file or "", finding.line or 0))


def suggest(wrong: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Returns the fix for an unknown name, which offers the nearest choice or else lists them all."""
    names = tuple(choices)
    if close := nearest(wrong, names):
        return f"Did you mean `{close}`?"
    listing = f"Use one of: {few_of(sorted(_index(names)[0].values()))}." if names else ""
    return f"{listing} {otherwise}".strip()


def counted(count: float, noun: str, zero: str = "0") -> str:
    return f"{f'{count:.15g}' if count else zero} {noun}{'s' * (count != 1)}"


def few_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (f" and {len(names) - _MOST_NAMES:,} more" if names[_MOST_NAMES:] else "")


def nearest(wrong: str, choices: Sequence[str], cutoff: float = 0.7) -> str | None:
    by_folded_name, by_start, by_end = _index(tuple(choices))
    wrong, candidates = wrong.lower(), by_start
    if len(candidates) > _MOST_NAMES:
        # A typo spares a name's start or its end, so only its neighbours when sorted by either are compared.
        candidates = [*_around(wrong, by_start), *(name[::-1] for name in _around(wrong[::-1], by_end))]
    close = get_close_matches(wrong, candidates, n=1, cutoff=cutoff)
    return by_folded_name[close[0]] if close else None


def _around(name: str, ordered: list[str]) -> list[str]:
    place = bisect(ordered, name)
    return ordered[max(place - 4, 0) : place + 4]


@lru_cache(maxsize=8)
def _index(names: tuple[str, ...]) -> tuple[dict[str, str], list[str], list[str]]:
    by_folded_name = {name.lower(): name for name in names}
    return by_folded_name, sorted(by_folded_name), sorted(name[::-1] for name in by_folded_name)
