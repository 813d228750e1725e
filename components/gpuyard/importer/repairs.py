"""Checks the imported stack as `gpuyard check` would, and repairs it until it has no error."""

import tempfile
from bisect import bisect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuyard.findings import Finding, GpuyardError, InputError, KeyPath, errors_in
from gpuyard.importer.draft import Draft
from gpuyard.importer.writer import stack_text
from gpuyard.offline import checked_plan
from gpuyard.rules import RULES
from gpuyard.spec import pulumi_config
from gpuyard.spec.project import StackFile
from gpuyard.spec.text_file import shown
from gpuyard.spec.yaml_file import read_yaml

_OPTION_FOR_KEY = {"ssh": "--ssh", "account": "--account", "dir": "--dir"}


def passing_text(clusters: dict[str, dict[str, Any]], drafts: Mapping[str, Draft], root: Path) -> str:
    """Each round waives a rule or removes a value, so the loop ends."""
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


def _repair(finding: Finding, path: KeyPath, clusters: dict[str, dict[str, Any]], drafts: Mapping[str, Draft]) -> None:
    section, name, key, inner = (*map(str, path), "", "", "", "")[:4]
    is_error = finding.severity == "error"
    if finding.rule == pulumi_config.RULE:
        next(iter(drafts.values())).note(1, f"{finding.message} Save this as a file of `gpuyard:include`.")
    elif section == "gpuyard:jobs":
        _repair_job(finding, drafts[name], key, inner)
    elif section and is_error and key in _OPTION_FOR_KEY:
        raise GpuyardError(f"{_OPTION_FOR_KEY[key]}: {finding.message}", finding.fix)
    elif section and is_error and key in clusters[name] and key not in ("site", "kind"):
        users = [draft for draft in drafts.values() if key in draft.cluster]
        for draft in users:
            draft.note(1, f"The cluster's `{key}: {clusters[name][key]}` is left out. {finding.message} {finding.fix}")
        del clusters[name][key]
    elif finding.rule in RULES:
        # The fault is in what the job inherits, and the message starts with the job's name.
        for draft in (draft for job, draft in drafts.items() if finding.message.startswith(f"job `{job}`")):
            _repair_job(finding, draft, "", "")


def _repair_job(finding: Finding, draft: Draft, key: str, inner: str) -> None:
    keys = draft.keys
    line = draft.lines.get(f"{key}.{inner}") or draft.lines.get(key) or 1
    said = f"{finding.message} {finding.fix}"
    if finding.severity == "warning":
        if finding.rule not in keys.get("waive", {}):
            draft.note(line, f"`check` will warn [{finding.rule}]: {said}")
    elif finding.rule in RULES:
        draft.put("waive", finding.rule, "The imported script asks for this.", line)
        draft.note(
            line, f"The script breaks the rule `{finding.rule}`, which is waived. The site may refuse it: {said}"
        )
    elif finding.rule == "uneven-cpus" and "cpus" in keys:
        keys["cpus"] += -keys["cpus"] % draft.gpus
        draft.note(line, f"The site asks for CPUs by the GPU, so they are rounded up to {keys['cpus']}.")
    elif key in ("directives", "env") and inner in keys.get(key, {}):
        draft.note(line, f"`{inner}={keys[key].pop(inner)}` is left out. {said}")
        if not keys[key]:
            del keys[key]
    elif key == "gpus" and ":" in str(keys.get(key)):
        draft.note(line, f"The model of `gpus: {keys[key]}` is left out. {said}")
        keys[key] = draft.gpus
    elif key in keys:
        draft.note(line, f"`{key}: {keys.pop(key)}` is left out. {said}")
        if key == "image":
            keys["image"] = draft.stand_in_image
        elif key in ("run", "args"):
            keys["run"] = "true"
