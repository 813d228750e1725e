"""Packages that a job imports and its environment doesn't declare. Only the cluster knows what others bring along."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from gpuyard.findings import Finding
from gpuyard.mistakes.python_reach import Import
from gpuyard.mistakes.reading import Reading
from gpuyard.spec.text_file import shown


@cache
def _known() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("packages.yaml").read_text()))


def distribution_of(module: str) -> str:
    return str(_known()["distributions"].get(module, module))


def finding(reading: Reading, missing: Import, is_certain: bool, cause: str) -> Finding:
    assert reading.sources
    key, file = "conda" if reading.job.spec.conda else "venv", shown(reading.sources.folder / missing.file)
    fix = f"Check the spelling, or add {distribution_of(missing.module)} to its `{key}`."
    message = f"{reading.job.subject} imports {missing.module}, {cause}."
    return Finding("missing-package", "error" if is_certain else "warning", file, missing.line, message, fix)


def _folded(text: str) -> str:
    return re.sub(r"[-_.]", "", text.lower())


def check(reading: Reading) -> Iterator[Finding]:
    spec, environment = reading.job.spec, reading.job.environment
    if not environment or spec.image or spec.modules or "PYTHONPATH" in reading.job.env:
        return
    lines = [
        *environment.conda,
        *environment.pip,
        *environment.requirements.texts.values(),
        *environment.project.values(),
    ]
    declared = _folded("\n".join(lines))
    if not declared:
        return
    for step, reach in reading.reaches:
        for name, missing in reach.imports.items() if step.has_declared_software else ():
            bringers = _known()["brought_by"].get(name, "").split()
            is_there = any(_folded(each) in declared for each in (name, distribution_of(name), *bringers))
            if not is_there and name not in _known()["brought_by_many"].split():
                yield finding(reading, missing, False, "which its environment doesn't declare")
