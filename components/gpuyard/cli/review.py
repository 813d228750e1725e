"""The commands for pull requests: `touched`, `review` and `comment`. They import late, so that others start quickly."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.output import write_file
from gpuyard.findings import errors_in
from gpuyard.review.git import change_since
from gpuyard.spec.text_file import read_text

Base = Annotated[str, typer.Option(help="The branch or commit that the change is to be merged into.")]


def touched(base: Base, as_json: options.Json = False) -> None:
    """List the stacks that the change since BASE touches."""
    from gpuyard.review.touched import touched_stacks

    with change_since(base) as change:
        stacks = touched_stacks(change)
    if as_json:
        fields = [{"name": stack.name, "status": stack.status, "through": stack.reasons} for stack in stacks]
        print(json.dumps({"stacks": fields}, indent=2))
        return
    for stack in stacks:
        print(f"{stack.name}\t{stack.status}\t{'; '.join(stack.reasons)}")


def review(
    base: Base,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write the comment here, cut to fit.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Make no preview, not even for the policy pack.")] = False,
    fork: Annotated[bool, typer.Option("--fork", help="Reach no cluster, and say that this is a fork.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail too if a limit gives way, or a check couldn't run.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds for each stack's preview.")] = 300,
    github: Annotated[bool, typer.Option("--github", help="Print annotations, and write the job's summary.")] = False,
    code_quality: Annotated[Path | None, typer.Option(help="Write GitLab's code-quality report here.")] = None,
) -> None:
    """Check and preview each stack that the change since BASE touches, and print a Markdown comment."""
    from gpuyard.review import annotations
    from gpuyard.review.comment import COMMENT_BYTES, SUMMARY_BYTES, comment_on, verdict
    from gpuyard.review.gather import NOT_CHECKED, Previews, reviews_of
    from gpuyard.review.summary import RAISED, WAIVED

    forbidden = "This run is `--offline`." if offline else None
    if fork:
        forbidden = "The change comes from a fork, which gets no state, secrets or access to clusters."
    with change_since(base) as change:
        reviews = reviews_of(change, Previews(timeout, forbidden, not offline))
    if out:
        write_file(out, comment_on(reviews, change.base_commit, COMMENT_BYTES))
    if code_quality:
        write_file(code_quality, json.dumps(list(annotations.code_quality(reviews)), indent=2))
    if github:
        for command in annotations.workflow_commands(reviews):
            print(command)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            write_file(Path(summary), comment_on(reviews, change.base_commit, SUMMARY_BYTES))
    # GitHub would take a script's line that starts with `::` for a command.
    print(verdict(reviews) if out or github else comment_on(reviews, change.base_commit).rstrip())
    findings = [found for stack in reviews for found in stack.findings]
    needs_a_look = any(found.rule in (NOT_CHECKED, RAISED, WAIVED) for found in findings)
    raise typer.Exit(1 if errors_in(findings) or (strict and needs_a_look) else 0)


def comment(file: Annotated[Path, typer.Argument(help="What `review --out` wrote.")]) -> None:
    """In a CI job, put FILE on its pull or merge request, in place of the last one."""
    from gpuyard.review.posting import post

    print(post(read_text(file)))
