"""Reviews each stack that a change touches: offline, and with a preview if this CI runner can make one."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gpuyard.findings import Finding, errors_in
from gpuyard.plan.model import Plan
from gpuyard.review import summary
from gpuyard.review.events import Preview
from gpuyard.review.git import Change
from gpuyard.review.inputs import inputs_of
from gpuyard.review.masking import Secrets
from gpuyard.review.model import FileDiff, StackReview
from gpuyard.review.preview import pack_alone, preview_of
from gpuyard.review.snapshot import Snapshot, snapshot_of, with_base_gpuyard
from gpuyard.review.touched import POLICIES, SOURCE, Touched, touched_stacks
from gpuyard.rules.waivers import waivers_of
from gpuyard.spec.text_file import read_text

_NO_PREVIEW = "The preview."
NOT_CHECKED, _NOT_PREVIEWED = "not-checked", "not-previewed"


@dataclass(frozen=True)
class Previews:
    seconds: int
    """Each stack's preview may take this long."""
    forbidden: str | None = None
    """If previews are not allowed, this says why."""
    may_run_the_pack: bool = True


def reviews_of(change: Change, previews: Previews) -> list[StackReview]:
    secrets, reviews = Secrets(), []
    for stack in touched_stacks(change):
        for plan in filter(None, (stack.before, stack.after)):
            secrets.add_those_of(plan)
        after = snapshot_of(stack.after, change)
        review = _offline(stack, after, change)
        if stack.after is None:
            review.left_out.append(
                "Its resources. Deleting a stack's file removes nothing from its clusters: "
                f"run `pulumi destroy -s {stack.name}` before merging."
            )
        else:
            _add_previews(review, stack.after, after, previews, secrets)
        reviews.append(_with_repository_paths(review, stack, change))
    return [secrets.masked(review) for review in reviews]


def _offline(stack: Touched, after: Snapshot, change: Change) -> StackReview:
    review = StackReview(stack.name, stack.status, stack.reasons, list(after.findings))
    before = snapshot_of(stack.before, change)
    if stack.before and any(path.is_relative_to(Path(SOURCE, "gpuyard")) for path in change.paths):
        if not (own := with_base_gpuyard(before, stack.name, change.base_root)):
            review.left_out.append("What the change to gpuyard itself does. The base's version refuses this stack.")
        before = own or before
    review.waivers = waivers_of(stack.after) if stack.after else []
    review.held = summary.held_by(stack.before), summary.held_by(stack.after)
    review.hourly = summary.hourly_costs(stack.before), summary.hourly_costs(stack.after)
    review.keys = list(summary.changed_keys(stack.before, stack.after))
    review.findings += summary.what_gives_way(stack.before, stack.after) if stack.after else ()
    profiles = inputs_of(stack.after) if stack.after else {}
    for path in sorted(path for path in change.paths - profiles.keys() if path.is_relative_to(POLICIES))[:1]:
        if stack.after and (change.base_root / POLICIES).is_dir():
            cause = f"The change edits the policy pack that judges it, as in `{path}`."
            review.findings.append(Finding(summary.RAISED, "warning", None, None, cause, summary.ASK))
    review.costs_before, review.costs_after = before.costs, after.costs
    review.costs_are_whole = None not in (before.files, after.files)
    review.rebuilt_images = [name for name, made in after.images.items() if before.images.get(name, made) != made]
    if after.files is None:
        review.left_out.append(
            "The rendered diff, and the cost of a faulty workload. They need a stack that can be read."
        )
    else:
        review.diffs = list(_diffs(before.files or {}, after.files))
        if before.files is None:
            review.left_out.append("The base's scripts, which its errors keep from being rendered. All show as added.")
    review.left_out += [f"The variables of `{name}`. Git doesn't hold that file." for name in after.absent]
    program = change.root / "__main__.py"
    if program.is_file() and "declare_stack" not in read_text(program):
        review.left_out.append("The cost and scripts of what is declared in Python. Only a preview runs the program.")
    return review


def _diffs(before: dict[str, str], after: dict[str, str]) -> Iterator[FileDiff]:
    for name in sorted(before | after):
        old, new = (side[name].removesuffix("\n").split("\n") if name in side else [] for side in (before, after))
        lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]
        status = "unchanged" if not lines else "added" if not old else "removed" if not new else "changed"
        yield FileDiff(name, status, lines)


def _why_no_preview(after: Snapshot) -> str | None:
    if errors_in(after.findings):
        return "It would stop at the same errors."
    return f"This runner has no `{after.absent[0]}`." if after.absent else None


def _add_previews(review: StackReview, plan: Plan, after: Snapshot, previews: Previews, secrets: Secrets) -> None:
    """Where the real preview can't be made, the policy pack still gets one that needs no state and no cluster."""
    why = previews.forbidden or _why_no_preview(after)
    preview = Preview(obstacles=[why], is_set_up=False) if why else preview_of(plan, previews.seconds, secrets)
    review.steps, found = preview.steps, list(preview.findings)
    if preview.steps is None:
        review.left_out += [f"{_NO_PREVIEW} {why}" for why in preview.obstacles or ["It stopped at the errors."]]
    if preview.steps is None and not errors_in([*after.findings, *found]):
        rule, fix = NOT_CHECKED if preview.is_set_up else _NOT_PREVIEWED, "Run `pulumi preview` where it can be made."
        found.append(
            Finding(
                rule, "warning", None, None, f"It was not previewed against its clusters. {preview.obstacles[0]}", fix
            )
        )
        if (plan.stack.file.root / POLICIES).is_dir():
            alone = pack_alone(plan, previews.seconds) if previews.may_run_the_pack else Preview(obstacles=[str(why)])
            found += alone.findings
            if alone.steps is None and not errors_in(alone.findings):
                cause = f"The policy pack did not run. {' '.join(alone.obstacles[:1])}"
                found.append(
                    Finding(NOT_CHECKED, "warning", None, None, cause, "Run `pulumi preview --policy-pack policies`.")
                )
    review.findings += [each for each in found if not any(_repeats(each, own) for own in plan.findings)]


def _repeats(found: Finding, own: Finding) -> bool:
    """The program and the policy pack both repeat the check's findings. The pack names a resource, and no line."""
    same_words = found.message == own.message or own.message.endswith(found.message.partition(" ")[2])
    return (found.rule, found.severity) == (own.rule, own.severity) and same_words


def _with_repository_paths(review: StackReview, stack: Touched, change: Change) -> StackReview:
    """A finding with no file in the repository is put on the stack's file, so that it can be annotated."""
    own = change.from_top(stack.after.stack.file.path) if stack.after else None
    findings = [
        replace(found, file=file) if (file := change.from_top(found.file)) else replace(found, file=own, line=None)
        for found in review.findings
    ]
    waivers = [replace(waiver, file=change.from_top(waiver.file)) for waiver in review.waivers]
    return replace(review, findings=findings, waivers=waivers)
