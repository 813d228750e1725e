"""What gpuyard tells a user when something is wrong: a place, a cause and a fix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

Severity = Literal["error", "warning"]
KeyPath = tuple[str | int, ...]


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
    """The fix for a name that isn't known: the nearest one, or all of them."""
    by_folded_name = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(wrong.lower(), by_folded_name, n=1, cutoff=0.7):
        return f"Did you mean `{by_folded_name[close[0]]}`?"
    listing = f"Use one of: {', '.join(sorted(by_folded_name.values()))}." if by_folded_name else ""
    return f"{listing} {otherwise}".strip()
