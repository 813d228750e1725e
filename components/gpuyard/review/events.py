"""Reads the event log of a `pulumi preview`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from gpuyard.findings import Finding, Severity, errors_in
from gpuyard.review.model import Step

_OPERATIONS = ("create", "update", "replace", "delete", "import", "same")
_COLOURS = re.compile(r"\x1b\[[\d;]*m|<\{%.*?%\}>")
_FINDING = re.compile(
    r"^(?:(?:error|warning): )?(?:(?P<file>[^\n:]+):(?:(?P<line>\d+):)? )?(?P<severity>error|warning) "
    r"\[(?P<rule>[\w-]+)\] (?P<message>.*)\n\s*fix: (?P<fix>.*)",
    re.M,
)
_RULE = re.compile(r"\[([\w-]+)\] ")
_ONLY_A_SUMMARY = re.compile(r"(preview|update|refresh) failed\.?|one or more errors occurred", re.I)
# The engine hands on only the text of a failure. These are the runner's, and say nothing about the change.
_RUNNER_FAULTS = re.compile(
    r"does not answer|can't be reached|refused the login|The host key of|is not trusted|in the middle of a command"
    r"|needs the `\w+` command|gpuyard login|Try again later|unreachable cluster|cluster is unreachable"
    r"|your kubeconfig leads to|passphrase|The secret \w+ has no value"
    r"|no resource plugin|Could not automatically download",
)


@dataclass
class Preview:
    steps: list[Step] | None = None
    findings: list[Finding] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """These are the reasons why this CI runner couldn't make the preview."""
    is_set_up: bool = True
    """This is false if the runner is not meant to make one, or has no state to make it against."""


def read_preview(log: Iterable[str], succeeded: bool, output: str) -> Preview:
    """`output` is what the CLI printed, which is all there is of a failure before the engine starts."""
    steps: list[Step] = []
    findings: list[Finding] = []
    for line in log:
        with suppress(json.JSONDecodeError):
            event = json.loads(line)
            steps += _step(event.get("resourcePreEvent", {}).get("metadata"))
            findings += _diagnostics(event.get("diagnosticEvent", {}))
            findings += _policy_violations(event.get("policyEvent"))
    if not succeeded and not errors_in(findings):
        last = last_error(_COLOURS.sub("", output))[-1000:]
        findings += _diagnostics({"severity": "error", "message": f"`pulumi preview` failed: {last}"})
    preview = Preview(list(dict.fromkeys(steps)) if succeeded else None)
    for finding in dict.fromkeys(findings):
        if finding.rule in ("preview", "missing-secret") and _RUNNER_FAULTS.search(f"{finding.message} {finding.fix}"):
            # pulumi-kubernetes goes on to advise dropping the resource from the state.
            preview.obstacles.append(finding.message.partition(" If the cluster was deleted")[0])
        else:
            preview.findings.append(finding)
    return preview


def last_error(output: str) -> str:
    return output.strip().rpartition("error: ")[2]


def _step(step: Mapping[str, Any] | None) -> Iterator[Step]:
    if not step or step["op"] not in _OPERATIONS:
        return
    # A component stays the same whatever happens to the resources in it.
    is_component = not (step.get("new") or step.get("old") or {}).get("custom")
    is_provider = step["type"].startswith("pulumi:providers:")
    if not is_component and not (is_provider and step["op"] == "same"):
        kind = "Provider" if is_provider else step["type"].rpartition(":")[2]
        paths = [*(step.get("diffs") or ()), *(step.get("detailedDiff") or ())]
        keys = {re.split(r"[.\[]", path)[0] for path in paths} - {""}
        yield Step(step["op"], kind, step["urn"].split("::", 3)[-1], tuple(sorted(keys)))


def _diagnostics(event: Mapping[str, Any]) -> Iterator[Finding]:
    if event.get("severity") not in ("error", "warning"):
        return
    text = _COLOURS.sub("", event["message"]).strip()
    if matches := list(_FINDING.finditer(text)):
        for found in matches:
            place = found["file"], int(found["line"]) if found["line"] else None
            yield Finding(found["rule"], cast(Severity, found["severity"]), *place, found["message"], found["fix"])
    elif event["severity"] == "error" and not _ONLY_A_SUMMARY.fullmatch(text):
        yield _finding("preview", "error", text.removeprefix("Preview failed: "))


def _policy_violations(event: Mapping[str, Any] | None) -> Iterator[Finding]:
    if event:
        text = _COLOURS.sub("", event["message"])
        # Before the rule's name stands the policy's description.
        rule = _RULE.search(text)
        severity: Severity = "warning" if event["enforcementLevel"] in ("advisory", "warning") else "error"
        yield _finding(rule[1] if rule else event["policyName"], severity, text[rule.end() :] if rule else text)


def _finding(rule: str, severity: Severity, text: str) -> Finding:
    cause, _, fix = text.partition("\n  fix: ")
    fix = fix.strip() or "Run `pulumi preview --policy-pack policies` to see it in full."
    return Finding(rule, severity, None, None, cause.strip(), fix)
