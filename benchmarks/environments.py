"""`up` of an environment, beside uv by hand and an `up` that has nothing to do."""

import shutil
from collections.abc import Iterator

from uv import find_uv_bin

from benchmarks.measure import Row, medians, seconds
from benchmarks.project import Bench, Project

ROUNDS = 5
PACKAGES = ["scikit-learn", "pandas", "matplotlib", "pyarrow"]


def rows(place: Bench) -> Iterator[Row]:
    """The lab's login node has no network, so this is on a local cluster. Both sides start with an empty cache."""
    uv, job = find_uv_bin(), dict[str, object](run="true")

    def one_round(number: int) -> tuple[float, float]:
        project = Project(place, f"environment{number}")
        project.cluster = {"kind": "local", "dir": str(project.folder / "yard")}
        project.declare({"train": job})
        project.up("+ ")
        empty = project.up("6 unchanged")
        by_hand = f"{uv} venv --no-project by-hand && {uv} pip install --python by-hand {' '.join(PACKAGES)}"
        theirs = seconds(lambda: project.run("sh", "-c", by_hand, UV_CACHE_DIR=str(project.folder / "uv-cache")))
        project.declare({"train": job | {"venv": PACKAGES}})
        ours = project.up("+ 1 created")
        shutil.rmtree(project.folder)
        return ours, theirs + empty

    ours, theirs = medians(map(one_round, range(ROUNDS)))
    yield Row("`up` of an environment", ours, "uv by hand, plus an empty `up`", theirs, 1.2)
