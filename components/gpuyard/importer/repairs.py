"""Checks the imported stack as `gpuyard check` would, and repairs it until it has no error."""

import tempfile
from bisect import bisect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuyard.findings import Finding, GpuyardError, InputError, KeyPath, errors_in
from gpuyard.importer.draft import JobDraft
from gpuyard.importer.writer import stack_text
from gpuyard.offline import checked_plan
from gpuyard.rules import RULES
from gpuyard.spec import pulumi_config
from gpuyard.spec.project import StackFile
from gpuyard.spec.text_file import shown
from gpuyard.spec.yaml_file import read_yaml

_OPTION_FOR_KEY = {"ssh": "--ssh", "account": "--account", "dir": "--dir"}


def passing_text(clusters: dict[str, dict[str, Any]], drafts: Mapping[str, JobDraft], root: Path) -> str:
    """Each round waives a rule or falls back to a `script`, so the loop ends."""
    with tempfile.TemporaryDirectory() as folder:
        file = StackFile(Path(folder) / "imported.yaml", root, "gpuyard", "imported")
        text = stack_text(clusters, drafts)
        while True:
            file.path.write_text(text, encoding="utf-8")
            findings = checked_plan(file).findings
            places = read_yaml(file.path).origin.locations.items()
            # Each line maps to its deepest key, not counting the items of a list.
            paths = {place.line: path for path, place in places if not (path and isinstance(path[-1], int))}
            errors = [error for error in errors_in(findings) if error.rule != pulumi_config.RULE]
            lines = [0, *sorted(filter(None, paths))]
            for finding in errors or findings:
                line = lines[bisect(lines, finding.line or 0) - 1]
                path = paths[line] if line and finding.file == shown(file.path) else ()
                _repair(finding, path[1:], clusters, drafts)
            if not errors:
                return text
            before, text = text, stack_text(clusters, drafts)
            if text == before:
                raise InputError(*errors)


def _repair(
    finding: Finding, path: KeyPath, clusters: dict[str, dict[str, Any]], drafts: Mapping[str, JobDraft]
) -> None:
    section, name, key, inner = (*map(str, path), "", "", "", "")[:4]
    is_error = finding.severity == "error"
    if finding.rule == pulumi_config.RULE:
        next(iter(drafts.values())).note(1, f"{finding.message} Save this as a file of `gpuyard:include`.")
    elif section == "gpuyard:jobs":
        _repair_job(finding, drafts[name], drafts[name].lines.get(f"{key}.{inner}") or drafts[name].lines.get(key))
    elif section and is_error and key in _OPTION_FOR_KEY:
        raise GpuyardError(f"{_OPTION_FOR_KEY[key]}: {finding.message}", finding.fix)
    elif section and is_error and key in clusters[name] and key not in ("site", "kind"):
        for draft in [draft for draft in drafts.values() if key in draft.cluster]:
            draft.fall_back(1, finding.message)
        del clusters[name][key]
    else:
        # The fault is in the job's script or in what it inherits, and the message starts with the job's name.
        for job, draft in drafts.items():
            in_its_script = finding.file == draft.file
            if finding.message.startswith(f"job `{job}`") or (in_its_script and finding.rule == "placeholder"):
                _repair_job(finding, draft, finding.line if in_its_script else None)


def _repair_job(finding: Finding, draft: JobDraft, line: int | None) -> None:
    said, line = f"{finding.message} {finding.fix}", line or 1
    if finding.severity == "warning":
        if finding.rule not in (*draft.keys.get("waive", {}), "script"):
            draft.note(line, f"`check` will warn [{finding.rule}]: {said}")
    elif finding.rule in RULES:
        draft.put("waive", finding.rule, "The imported script asks for this.", line)
        draft.note(
            line, f"The script breaks the rule `{finding.rule}`, which is waived. The site may refuse it: {said}"
        )
    elif "script" not in draft.keys:
        draft.fall_back(line, finding.message)
