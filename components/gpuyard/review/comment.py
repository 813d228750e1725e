"""Formats the reviews as one Markdown comment."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from gpuyard.findings import counted, errors_in
from gpuyard.review.markdown import code, fenced, row, text
from gpuyard.review.model import Costs, FileDiff, StackReview, Step

MARKER = "<!-- gpuyard review -->"
NOTHING_TOUCHED = f"{MARKER}\n## gpuyard\n\nThis change touches no stack.\n"
COMMENT_BYTES = 65_000
"""GitHub takes 65,536 characters, and GitLab more."""
SUMMARY_BYTES = 1_000_000
_DIFFS_THAT_ALWAYS_FIT = 6
_CUT = "\n**Cut to fit:** {} more parts. `gpuyard review --base {}` prints them all.\n"


class _Rank(IntEnum):
    """When the comment is too long, parts with a later rank are dropped first."""

    OUTLINE = auto()
    WAIVER = auto()
    ERROR = auto()
    WARNING = auto()
    CHANGE = auto()
    DIFF = auto()
    UNCHANGED = auto()


@dataclass(frozen=True)
class _Part:
    """A part has whole lines and closes its fences and tags, so that it can be dropped on its own."""

    rank: _Rank
    text: str


def verdict(reviews: Sequence[StackReview]) -> str:
    findings = [finding for review in reviews for finding in review.findings]
    errors = len(errors_in(findings))
    counts = {"stack": len(reviews), "error": errors, "warning": len(findings) - errors}
    return ", ".join(counted(count, noun, "no") for noun, count in counts.items())


def comment_on(reviews: Sequence[StackReview], base: str, most_bytes: int | None = None) -> str:
    if not reviews:
        return NOTHING_TOUCHED

    def parts(diff_bytes: int | None) -> list[_Part]:
        title = _Part(_Rank.OUTLINE, f"{MARKER}\n## gpuyard: {verdict(reviews)}\n")
        return [title, *(part for review in reviews for part in _stack(review, base[:8], diff_bytes))]

    whole = "".join(part.text for part in parts(None))
    if most_bytes is None or len(whole.encode()) <= most_bytes:
        return whole
    return _fitted(parts(most_bytes // _DIFFS_THAT_ALWAYS_FIT), most_bytes, base[:8])


def _fitted(parts: list[_Part], most_bytes: int, base: str) -> str:
    room, kept = most_bytes - len(_CUT.format(len(parts), base)), set()
    # The sort is stable, so a table's head is taken before its rows.
    for index, part in sorted(enumerate(parts), key=lambda numbered: numbered[1].rank):
        if (room := room - len(part.text.encode())) >= 0:
            kept.add(index)
    note = _CUT.format(len(parts) - len(kept), base) if len(kept) < len(parts) else ""
    return "".join(part.text for index, part in enumerate(parts) if index in kept) + note


def _stack(review: StackReview, base: str, diff_bytes: int | None) -> Iterator[_Part]:
    title = f"\n### {code(review.name)}: {review.status}\n\nThrough {'; '.join(map(text, review.reasons))}.\n"
    yield _Part(_Rank.OUTLINE, title)
    yield from _findings(review)
    yield from _costs(review)
    if review.steps is not None:
        yield from _steps(review.steps)
    yield from _rendered(review, base, diff_bytes)
    if review.left_out:
        items = "".join(f"- {text(item)}\n" for item in dict.fromkeys(review.left_out))
        yield _Part(_Rank.OUTLINE, f"\n**Left out**\n\n{items}")


def _place(file: str | None, line: int | None) -> str:
    return f" at {code(f'{file}:{line}' if line else file)}" if file else ""


def _findings(review: StackReview) -> Iterator[_Part]:
    if review.findings or review.waivers:
        yield _Part(_Rank.OUTLINE, "\n**Findings**\n\n")
    for found in sorted(review.findings, key=lambda finding: finding.severity):
        rank, label = (_Rank.ERROR, "**Error**") if found.severity == "error" else (_Rank.WARNING, "Warning")
        head = f"{label} {code(found.rule)}{_place(found.file, found.line)}"
        yield _Part(rank, f"- {head}: {text(found.message)} Fix: {text(found.fix)}\n")
    for waiver in review.waivers:
        head = f"Waiver of {code(waiver.rule)} for {text(waiver.subject)}{_place(waiver.file, waiver.line)}"
        yield _Part(_Rank.WAIVER, f"- {head}: {text(waiver.reason)}\n")


def _by_unit(costs: Costs) -> dict[str, float]:
    totals: dict[str, float] = {}
    for cost in filter(None, costs.values()):
        totals[cost.unit] = totals.get(cost.unit, 0) + cost.amount
    return totals


def _difference(before: Costs, after: Costs) -> str:
    old, new = _by_unit(before), _by_unit(after)
    changes = {unit: round(new.get(unit, 0) - old.get(unit, 0), 2) for unit in old | new}
    return ", ".join(f"{amount:+,.2f} {text(unit)}" for unit, amount in changes.items() if amount) or "none"


def _costs(review: StackReview) -> Iterator[_Part]:
    before, after = review.costs_before, review.costs_after
    if not any((*before.values(), *after.values())):
        if before or after:
            yield _Part(_Rank.OUTLINE, "\n**Cost:** no workload has both a price and a time limit.\n")
        return
    head = row("Workload", "Before", "After", "Change") + "|---|--:|--:|--:|\n"
    yield _Part(_Rank.OUTLINE, f"\n**Cost**, at most, of one run of each\n\n{head}")
    for name in sorted(before | after):
        old, new = ({name: side[name]} if name in side else {} for side in (before, after))
        cells = [text(str(side[name] or "no price")) if side else "-" for side in (old, new)]
        is_known = all((*old.values(), *new.values())) and ((old and new) or review.costs_are_whole)
        change = _difference(old, new) if is_known else "unknown"
        yield _Part(_Rank.UNCHANGED if old == new else _Rank.CHANGE, row(code(name), *cells, change))
    for unit in sorted(_by_unit(before) | _by_unit(after)):
        old, new = ({n: side[n] for n, c in side.items() if c and c.unit == unit} for side in (before, after))
        cells = [f"{_by_unit(side).get(unit, 0):,.2f} {text(unit)}" for side in (old, new)]
        change = f"**{_difference(old, new)}**" if review.costs_are_whole else "unknown"
        yield _Part(_Rank.OUTLINE, row("**Total**", *cells, change))


def _steps(steps: list[Step]) -> Iterator[_Part]:
    counts = Counter(step.operation for step in steps)
    changes = [f"{count} to {operation}" for operation, count in sorted(counts.items()) if operation != "same"]
    summary = f"{', '.join(changes) or 'no changes'}, {counts['same']} unchanged"
    yield _Part(_Rank.OUTLINE, f"\n**Preview**, against what is deployed: {summary}\n")
    if steps:
        yield _Part(_Rank.CHANGE, f"\n{row('Resource', 'Type', 'Change')}|---|---|---|\n")
    for step in sorted(steps, key=lambda step: (step.operation == "same", step.name, step.kind)):
        if step.operation == "same":
            yield _Part(_Rank.UNCHANGED, row(code(step.name), text(step.kind), "unchanged"))
        else:
            change = " ".join([f"**{step.operation}**", *map(code, step.keys)])
            yield _Part(_Rank.CHANGE, row(code(step.name), text(step.kind), change))


def _rendered(review: StackReview, base: str, diff_bytes: int | None) -> Iterator[_Part]:
    if review.diffs:
        counts = sorted(Counter(diff.status for diff in review.diffs).items())
        summary = ", ".join(f"{count} {status}" for status, count in counts)
        yield _Part(_Rank.OUTLINE, f"\n**Scripts and manifests**, against {code(base)}: {summary}\n")
    for diff in review.diffs:
        if diff.lines:
            yield _Part(_Rank.DIFF, _diff(diff, diff_bytes))
    if same := [code(diff.name) for diff in review.diffs if not diff.lines]:
        yield _Part(_Rank.UNCHANGED, f"\nUnchanged: {', '.join(same)}\n")
    if review.rebuilt_images:
        yield _Part(_Rank.CHANGE, f"\nImages to build again: {', '.join(map(code, review.rebuilt_images))}\n")


def _diff(diff: FileDiff, most_bytes: int | None) -> str:
    lines = diff.lines
    if most_bytes and len(data := "\n".join(lines).encode(errors="replace")) > most_bytes:
        lines = data[:most_bytes].decode(errors="ignore").split("\n")
        lines.append(f"@@ cut to fit, at line {len(lines)} of {len(diff.lines)} @@")
    summary = f"<summary><code>{html.escape(diff.name)}</code>: {diff.status}</summary>"
    return f"\n<details{' open' * (diff.status == 'changed')}>{summary}\n\n{fenced(lines, 'diff')}\n\n</details>\n"
