"""Formats the reviews as one Markdown comment."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from gpuyard.findings import Finding, counted, errors_in
from gpuyard.review.markdown import code, fenced, row, text
from gpuyard.review.model import Costs, FileDiff, StackReview, Step
from gpuyard.review.summary import PUBLIC, RAISED, WAIVED
from gpuyard.rules.waivers import Waiver

MARKER = "<!-- gpuyard review -->"
NOTHING_TOUCHED = f"{MARKER}\n## gpuyard\n\nThis change touches no stack.\n"
COMMENT_BYTES = 65_000
"""GitHub takes 65,536 characters, and GitLab more."""
SUMMARY_BYTES = 1_000_000
_DIFFS_THAT_ALWAYS_FIT = 6
_FOR_THE_LEAD = (RAISED, WAIVED, PUBLIC, "overridden-limit")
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
    yield from _held(review)
    yield from _findings("Limits and exposure", [found for found in review.findings if found.rule in _FOR_THE_LEAD], [])
    yield from _findings(
        "Findings", [found for found in review.findings if found.rule not in _FOR_THE_LEAD], review.waivers
    )
    yield from _keys(review)
    if any((*review.hourly[0].values(), *review.hourly[1].values())):
        yield from _costs("**Cost** of notebooks and services, for each hour", *review.hourly, review.costs_are_whole)
    # A notebook that has no time limit has only an hourly cost.
    before, after = (
        {name: cost for name, cost in side.items() if cost or name not in hourly}
        for side, hourly in zip((review.costs_before, review.costs_after), review.hourly, strict=True)
    )
    yield from _costs("**Cost**, at most, of one run of each", before, after, review.costs_are_whole)
    if review.steps is not None:
        yield from _steps(review.steps)
    yield from _rendered(review, base, diff_bytes)
    if review.left_out:
        items = "".join(f"- {text(item)}\n" for item in dict.fromkeys(review.left_out))
        yield _Part(_Rank.OUTLINE, f"\n**Left out**\n\n{items}")


def _place(file: str | None, line: int | None) -> str:
    return f" at {code(f'{file}:{line}' if line else file)}" if file else ""


def _held(review: StackReview) -> Iterator[_Part]:
    def change(key: str) -> str:
        old, new = (getattr(side, key) for side in review.held)
        return str(new) if old == new else f"**{old} -> {new}**"

    kinds = {
        "by_servers": "by notebooks and services",
        "by_jobs_that_start": "by jobs that start by themselves",
        "by_all_jobs": "if all jobs ran at once",
    }
    if said := [
        f"{change(key)} {words}" for key, words in kinds.items() if any(getattr(side, key) for side in review.held)
    ]:
        yield _Part(_Rank.OUTLINE, f"\n**GPUs held:** {'; '.join(said)}.\n")


def _keys(review: StackReview) -> Iterator[_Part]:
    if review.keys:
        yield _Part(_Rank.OUTLINE, "\n**Changes**\n\n")
    for change in review.keys:
        status = "" if change.status == "changed" else f" is {change.status}"
        lines = f": {', '.join(map(code, change.lines))}" if change.lines else ""
        yield _Part(_Rank.CHANGE, f"- {code(change.subject)}{status}{lines}\n")


def _findings(title: str, findings: Sequence[Finding], waivers: Sequence[Waiver]) -> Iterator[_Part]:
    if findings or waivers:
        yield _Part(_Rank.OUTLINE, f"\n**{title}**\n\n")
    for found in sorted(findings, key=lambda finding: finding.severity):
        rank, label = (_Rank.ERROR, "**Error**") if found.severity == "error" else (_Rank.WARNING, "Warning")
        rank = _Rank.WAIVER if found.rule in _FOR_THE_LEAD else rank
        head = f"{label} {code(found.rule)}{_place(found.file, found.line)}"
        yield _Part(rank, f"- {head}: {text(found.message)} Fix: {text(found.fix)}\n")
    for waiver in waivers:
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


def _costs(title: str, before: Costs, after: Costs, are_whole: bool) -> Iterator[_Part]:
    if not any((*before.values(), *after.values())):
        if before or after:
            yield _Part(_Rank.OUTLINE, "\n**Cost:** no workload has both a price and a time limit.\n")
        return
    head = row("Workload", "Before", "After", "Change") + "|---|--:|--:|--:|\n"
    yield _Part(_Rank.OUTLINE, f"\n{title}\n\n{head}")
    for name in sorted(before | after):
        old, new = ({name: side[name]} if name in side else {} for side in (before, after))
        cells = [text(str(side[name] or "no price")) if side else "-" for side in (old, new)]
        is_known = all((*old.values(), *new.values())) and ((old and new) or are_whole)
        change = _difference(old, new) if is_known else "unknown"
        yield _Part(_Rank.UNCHANGED if old == new else _Rank.CHANGE, row(code(name), *cells, change))
    for unit in sorted(_by_unit(before) | _by_unit(after)):
        old, new = ({n: side[n] for n, c in side.items() if c and c.unit == unit} for side in (before, after))
        cells = [f"{_by_unit(side).get(unit, 0):,.2f} {text(unit)}" for side in (old, new)]
        change = f"**{_difference(old, new)}**" if are_whole else "unknown"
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
    return f"\n<details>{summary}\n\n{fenced(lines, 'diff')}\n\n</details>\n"
