"""Formats findings so that GitHub and GitLab show them on a file's lines."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from gpuyard.findings import Finding
from gpuyard.review.model import StackReview

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def _findings(reviews: Sequence[StackReview]) -> list[Finding]:
    """Stacks that share an include share its findings. Errors come first, since GitHub shows only so many."""
    return sorted(dict.fromkeys(found for review in reviews for found in review.findings), key=lambda f: f.severity)


def workflow_commands(reviews: Sequence[StackReview]) -> Iterator[str]:
    for found in _findings(reviews):
        known = {"file": found.file, "line": found.line, "title": f"gpuyard: {found.rule}"}
        properties = (f"{k}={str(v).translate(_IN_A_PROPERTY)}" for k, v in known.items() if v)
        message = f"{found.message}\nFix: {found.fix}".translate(_IN_A_MESSAGE)
        yield f"::{found.severity} {','.join(properties)}::{message}"


def code_quality(reviews: Sequence[StackReview]) -> Iterator[dict[str, object]]:
    seen: Counter[tuple[str | None, str, str]] = Counter()
    for found in _findings(reviews):
        # GitLab shows one finding for each fingerprint. With the line in it, one that only moved would be new.
        seen[key := (found.file, found.rule, found.message)] += 1
        yield {
            "description": f"{found.message} Fix: {found.fix}",
            "check_name": found.rule,
            "fingerprint": hashlib.sha256(ascii((key, seen[key])).encode()).hexdigest(),
            "severity": "major" if found.severity == "error" else "minor",
            "location": {"path": found.file or "Pulumi.yaml", "lines": {"begin": found.line or 1}},
        }
