"""Syntax errors and unknown names in the Python that a job reaches. Ruff knows each version's grammar."""

import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from gpuyard.findings import Finding
from gpuyard.mistakes.reading import Reading
from gpuyard.plan.model import Job
from gpuyard.spec.text_file import shown

_OLDEST, _NEWEST = 7, 14
_MOST_NAMED = 5


def declared_minor(job: Job) -> int | None:
    environment, image = job.environment, job.spec.image or ""
    texts = [f"python={environment.python}", *environment.conda] if environment and not image else []
    pattern = r"(?i)(?:^|/)python(?:==?|[/:])3\.(\d+)(?!\d)[^,]*$"
    found = (re.search(pattern, text) for text in (*texts, *([image] if image else job.spec.modules)))
    return next((int(match[1]) for match in found if match), None)


def check(reading: Reading, minors: Mapping[str, int] = {}) -> Iterator[Finding]:
    """`minors` has the version of each interpreter that was seen on the cluster."""
    for step, reach in reading.reaches:
        assert reading.sources
        assert step.python
        named = re.search(r"python3\.(\d+)$", step.python[0])
        declared = minors.get(step.python[0]) or declared_minor(reading.job) if step.has_declared_software else None
        minor, folder = int(named[1]) if named else declared, reading.sources.folder
        if minor and not _OLDEST <= minor <= _NEWEST:
            continue
        has_hidden_names = reach.says(r"\b(builtins|globals\(\)|locals\(\)|exec\(|gettext)")
        asked = (folder, tuple(reach.files), minor or _NEWEST)
        listed = reading.plan.once(asked, partial(_faults, *asked))
        # The first syntax error of a file, and the first use of a name, say it all.
        faults = {(each["filename"], each["code"] == "F821" and each["message"]): each for each in reversed(listed)}
        for (file, name), fault in list(reversed(faults.items()))[:_MOST_NAMED]:
            where, subject = (shown(Path(file)), fault["location"]["row"]), reading.job.subject
            if not name:
                is_error = step.is_certain and step.has_sent_files
                cause = f"{subject} reaches a syntax error: {fault['message']}."
                yield Finding("python-syntax", "error" if is_error else "warning", *where, cause, "Mend it.")
            elif not has_hidden_names:
                cause = f"{subject} fails if it comes to this line: {name}."
                yield Finding("python-name", "warning", *where, cause, "Check the spelling, or import it.")


def _faults(folder: Path, files: tuple[str, ...], minor: int) -> list[dict[str, Any]]:
    options = ["--isolated", "--no-cache", "--select=F821", f"--target-version=py3{minor}", "--output-format=json"]
    done = subprocess.run(
        [find_ruff_bin(), "check", *options, "--", *files], cwd=folder, capture_output=True, check=False
    )
    return [each for each in json.loads(done.stdout or "[]") if each["code"] in ("F821", "invalid-syntax")]
