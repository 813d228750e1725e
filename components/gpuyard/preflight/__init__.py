"""What a job would meet on its cluster, found without running any of its code."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gpuyard.execution.needs import Artifacts
from gpuyard.findings import Finding, errors_in, in_file_order
from gpuyard.interfaces.control import JobControl
from gpuyard.mistakes import gpus, mpi, python_faults, shell_faults
from gpuyard.mistakes.reading import read
from gpuyard.plan.model import Job, Plan, recipe_of
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import cache_folder
from gpuyard.preflight import data, verdicts
from gpuyard.preflight.questions import Questions, Seen, look
from gpuyard.remote.threads import side_by_side
from gpuyard.spec.job_script import IGNORED_DIRECTIVE

_REMEMBERED_S = 3600


def preflight(plan: Plan, job: Job, control: JobControl, anew: bool = False) -> list[Finding]:
    """What it has seen is remembered for an hour, by all that decides it, unless it showed anything amiss."""
    reading, scout = read(plan, job), control.scout(job)
    questions, place = Questions(reading), (str(job.identity), job.cluster.spec.model_dump_json())
    may_lack_mpi = any(mpi.check(reading))
    of_the_request = _file(
        place, asdict(job.request), job.spec.changed_keys("launch", "scratch", "hosts"), may_lack_mpi
    )
    of_the_software = _file(place, questions.inside, questions.outside, _software(job, control.artifacts))

    def request() -> list[Finding]:
        if not anew and _recalled(of_the_request) is not None:
            return []
        outlook = scout.outlook()
        found = [*outlook.findings, *([] if outlook.gives_mpi else mpi.check(reading, is_certain=True))]
        _remember(of_the_request, None if found else {})
        return found

    def software() -> list[Finding]:
        known = None if anew else _recalled(of_the_software)
        seen = Seen(**known) if known else look(questions, scout)
        found = list(verdicts.of(questions, seen, scout.sees_the_nodes))
        if not known or errors_in(found):
            _remember(of_the_software, None if errors_in(found) or seen.failure else asdict(seen))
        return [*found, *python_faults.check(reading, seen.minors)]

    parts: list[Callable[[], Iterable[Finding]]] = [request, software, lambda: list(data.check(job, control))]
    found = [finding for findings in side_by_side(parts, lambda part: part()) for finding in findings]
    ignored = (each for each in (job.script.request.findings if job.script else ()) if each.rule == IGNORED_DIRECTIVE)
    found += [replace(each, severity="error") for each in ignored]
    return in_file_order([*shell_faults.check(reading), *gpus.check(reading), *found])


def read_ahead(plan: Plan, job: Job) -> None:
    """The plan keeps what was parsed."""
    _ = read(plan, job).reaches


def _software(job: Job, artifacts: Artifacts) -> object:
    """A hyperparameter is no part of this, so changing one asks the cluster nothing."""
    paths = {name: value for name, value in job.env.items() if {"/", "$"} & {*value} or name.startswith("PYTHON")}
    image = artifacts.image_version(recipe) if (recipe := recipe_of(job.image)) else job.spec.image
    keys = job.spec.changed_keys("modules", "venv", "conda", "pythonpath", "hosts")
    keys |= {"data": [link.id for link in artifacts.data(job)]}
    return [paths, image, keys, job.environment and job.environment.hash, list(map(str, job.mounts)), job.request.queue]


def _file(*inputs: object) -> Path:
    return cache_folder() / "preflight" / short_hash(*inputs)


def _recalled(file: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        if time.time() - file.stat().st_mtime < _REMEMBERED_S:
            return dict(json.loads(file.read_text()))
    return None


def _remember(file: Path, seen: dict[str, Any] | None) -> None:
    with suppress(OSError):
        file.unlink(missing_ok=True)
        if seen is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(seen))
