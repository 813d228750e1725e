"""The `doctor` command."""

import json
import re
import textwrap
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session
from gpuyard.doctor.check import Check

_WIDTH = 80


def doctor(
    stack: options.Stack = None,
    cluster: Annotated[str | None, options.cluster_option("Leave the other clusters out.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check the tools, the state, the registries and each cluster, and give the fix for each failure."""
    from gpuyard.doctor.examination import examine

    plan = Session(stack, cluster).plan
    clusters = [entry for name, entry in plan.stack.clusters.items() if cluster in (None, name)]
    rows = []
    for subject, checks in examine(plan, plan.stack.file.name_for_pulumi, clusters):
        rows += [{"subject": subject, **asdict(check)} for check in checks]
        if not as_json:
            print(subject, *map(_shown, checks), sep="\n", flush=True)
    counts = Counter(row["state"] for row in rows)
    summary = ", ".join(f"{counts[state]} {state}" for state in ("ok", "skipped", "warning", "failed") if counts[state])
    print(json.dumps({"checks": rows}, indent=2) if as_json else f"\n{summary}")
    raise typer.Exit(1 if counts["failed"] else 0)


def _shown(check: Check) -> str:
    head = f"  {'FAILED' if check.state == 'failed' else check.state:8} {check.name:10} "
    margin = " " * len(head)
    return "\n".join([_wrapped(check.detail, head), *([_wrapped(f"fix: {check.fix}", margin)] if check.fix else [])])


def _wrapped(text: str, head: str) -> str:
    """A command stays on one line, so that it can be copied."""
    joined = re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", "\0"), text)
    wrapper = textwrap.TextWrapper(_WIDTH, head, " " * len(head), break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(joined).replace("\0", " ") or head
