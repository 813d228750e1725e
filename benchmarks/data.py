"""`up` of a folder of data, beside rsync and beside tar through ssh."""

import random
import shutil
from collections.abc import Iterator

from benchmarks.measure import Row, memory_of_our_python, run, seconds
from benchmarks.project import Bench, Project, on_the_login_node


def _project(place: Bench, name: str) -> Project:
    project = Project(place, name)
    project.cluster = {"kind": "slurm", "ssh": "relayed", "dir": project.there}
    (project.folder / "set").mkdir()
    project.declare({"train": {"run": "true", "time": "5m"}})
    project.up("+ ")
    return project


def _bring(project: Project) -> float:
    project.declare({"train": {"run": "true", "time": "5m", "data": "set"}}, data={"set": {"path": "set"}})
    return project.up("+ 1 created")


def _by_hand(place: Bench, project: Project) -> float:
    ssh, there = f"ssh -F {place.ssh_config}", f"{project.there}/by-hand"
    ways = (
        f"rsync -a -e '{ssh}' set/ relayed:{there}",
        f"tar -c set | {ssh} relayed 'mkdir {there} && tar -xC {there}'",
    )
    times = []
    for way in ways:
        times.append(seconds(lambda way=way: project.run("sh", "-ec", way)))  # type: ignore[misc]
        on_the_login_node(f"rm -r {there}")
    return min(times)


def _remove(project: Project) -> None:
    shutil.rmtree(project.folder / "set")
    on_the_login_node(f"chmod -R u+w {project.there} && rm -r {project.there}")


def large(place: Bench) -> Iterator[Row]:
    project = _project(place, "large-data")
    run("sh", "-c", "head -c 5000000000 /dev/urandom >set/weights", folder=project.folder)
    with memory_of_our_python() as memory:
        ours = _bring(project)
    yield Row("`up` of 5 GB of data", ours, "the better of rsync and tar", _by_hand(place, project), 1.25)
    yield Row("5 GB of data: our largest process", memory.peak_mb, "the limit", 300, 1, "MB")
    _remove(project)


def many(place: Bench) -> Iterator[Row]:
    chance, times = random.Random(0), []
    for count in (10_000, 100_000):
        project = _project(place, f"data-{count}")
        empty = project.up("6 unchanged")
        for n in range(count):
            (file := project.folder / f"set/{n // 500}/{n}.jpg").parent.mkdir(exist_ok=True)
            file.write_bytes(chance.randbytes(2000))
        with memory_of_our_python() as memory:
            times.append(_bring(project))
        if count == 100_000:
            what = "100,000 files of data"
            yield Row(f"`up` of {what}", times[1], "the better of rsync and tar", _by_hand(place, project), 1.25)
            yield Row("", times[1], "10,000 files", times[0], 10)
            yield Row(f"{what}: `up`, nothing to change", project.up("7 unchanged"), "without the data", empty, 2)
            yield Row(f"{what}: our largest process", memory.peak_mb, "the limit", 300, 1, "MB")
        _remove(project)
