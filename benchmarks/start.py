"""How long `gpuyard check` keeps a person waiting."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Row, medians, run, seconds
from benchmarks.project import Bench, Project, training_jobs

ROUNDS = 21
# `import pydantic` alone loads almost none of it.
_IMPORTS = {"import pydantic, yaml, jinja2": 3.0, "from pydantic import BaseModel; import yaml, jinja2": None}


def rows(place: Bench) -> Iterator[Row]:
    project = Project(place, "small")
    project.declare(training_jobs(3))
    actions = [
        partial(project.run, "gpuyard", "check"),
        *(partial(run, sys.executable, "-c", text) for text in _IMPORTS),
    ]
    ours, *theirs = medians([seconds(action) for action in actions] for _ in range(ROUNDS))
    for index, (text, target) in enumerate(_IMPORTS.items()):
        yield Row("" if index else "`check` of 3 jobs", ours, f"`{text}`", theirs[index], target)
