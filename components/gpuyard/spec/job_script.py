"""What an existing job script asks of its scheduler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpuyard.findings import Finding

IGNORED_DIRECTIVE = "ignored-directive"
"""The job would run without something that its script asks for."""


@dataclass(frozen=True)
class ScriptRequest:
    directives: Sequence[str]
    """These are the lines that the scheduler reads, without their mark."""
    options: Mapping[str, str]
    keys: Mapping[str, Any]
    """These keys of a job would ask for the same, or for the nearest that keys can."""
    lines: Mapping[str, int]
    """This has the script's line for each key. Nested keys are dotted."""
    submit_variable: str
    starts_in: str | None
    """The script starts in this folder, which may be relative to where it is submitted."""
    findings: Sequence[Finding]
