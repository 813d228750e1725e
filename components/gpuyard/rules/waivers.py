"""A waiver never hides a finding: it turns it into a warning that gives the reason."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gpuyard.findings import Finding, Origin, suggest
from gpuyard.plan.model import Plan
from gpuyard.rules.violation import RULES, Violation


@dataclass(frozen=True)
class Waiver:
    rule: str
    reason: str
    subject: str
    file: str | None
    line: int | None


def waived(found: Violation, reasons: Mapping[str, str]) -> Violation:
    if found.rule not in reasons:
        return found
    return replace(found, message=f"{found.message} Waived: {reasons[found.rule]}", only_warns=True)


def waivers_of(plan: Plan) -> list[Waiver]:
    owners: list[tuple[str, Mapping[str, str], Origin]] = [
        *((f"cluster `{entry.name}`", entry.spec.waive, entry.origin) for entry in plan.stack.clusters.values()),
        *((f"{w.request.kind} `{w.name}`", w.spec.waive, w.origin) for w in plan.workloads),
    ]
    found = (
        Waiver(rule, reason, subject, **vars(origin.at("waive", rule).location))
        for subject, reasons, origin in owners
        for rule, reason in reasons.items()
    )
    return list(dict.fromkeys(found))


def unknown_or_unused(plan: Plan, used: set[tuple[str, str]]) -> Iterator[Finding]:
    """`used` holds the subject and the rule of each waiver that was needed."""
    for waiver in waivers_of(plan):
        place = (waiver.file, waiver.line)
        if waiver.rule not in RULES:
            cause = f"{waiver.subject}: there is no rule `{waiver.rule}` that can be waived."
            yield Finding("unknown-rule", "error", *place, cause, suggest(waiver.rule, RULES))
        elif (waiver.subject, waiver.rule) not in used:
            cause = f"{waiver.subject} waives `{waiver.rule}`, which nothing breaks. Its reason: {waiver.reason}"
            yield Finding("unused-waiver", "warning", *place, cause, "Remove it.")
