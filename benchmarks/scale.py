"""Ten times the size: jobs, files of code, and the bytes of a SIF."""

import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Row, memory_of_our_python, run, say, seconds
from benchmarks.project import IMAGE, NO_CHECKPOINTS, Bench, Project, on_the_login_node, training_jobs

MOST_MB = 500
_JOB = {"image": IMAGE, "gpus": 1, "time": "4h", "run": "python train.py"}
Times = dict[str, float]


def jobs(place: Bench) -> Iterator[Row]:
    def measure(count: int) -> Times:
        project = Project(place, f"jobs{count}")
        project.declare(training_jobs(count))
        times = {"`check`": seconds(lambda: project.run("gpuyard", "check"))}
        times["first `up`, with no checkpoints"] = project.up("+ ", **NO_CHECKPOINTS)
        times["`up`, nothing to change"] = project.up(f"{2 * count + 4} unchanged")
        project.declare(training_jobs(count, changed=count))
        times["`up`, one change"] = project.up("~ 1 updated")
        return times | {"`status`": seconds(lambda: project.run("gpuyard", "status"))}

    return _grown(measure, 200, "{:,} jobs".format)


def code(place: Bench) -> Iterator[Row]:
    def measure(count: int) -> Times:
        project, chance = Project(place, f"code{count}"), random.Random(0)
        for n in range(count):
            (file := project.folder / f"src/part{n // 100}/module{n}.py").parent.mkdir(parents=True, exist_ok=True)
            file.write_text(chance.randbytes(1024).hex())
        (project.folder / "src/.gitignore").write_text("*.pyc\n*.log\nbuild/\n")
        project.declare({"train": _JOB | {"code": "src"}})
        times = {"first `up`": project.up("+ "), "`up`, nothing to change": project.up("7 unchanged")}
        file.write_text("changed")
        return times | {"`up`, one file changed": project.up("~ 3 updated")}

    return _grown(measure, 5000, "{:,} files of code".format)


def sif(place: Bench) -> Iterator[Row]:
    copies: list[Row] = []

    def measure(megabytes: int) -> Times:
        project = Project(place, f"sif{megabytes}")
        project.declare({"train": _JOB})
        project.up("+ ")
        _fill(file := project.folder / "big.sif", megabytes)
        (project.folder / "big.def").write_text("Bootstrap: localimage\nFrom: big.sif\n")
        project.declare({"train": _JOB | {"image": "big"}}, images={"big": {"definition": "big.def"}})
        times = {
            "`preview` that reads it first": seconds(lambda: project.run("pulumi", "preview")),
            "`up` that uploads it": project.up("+ 1 created"),
            "`up`, nothing to change": project.up("7 unchanged"),
        }
        on_the_login_node(f"rm {project.there}/images/*.sif")
        scp = seconds(lambda: run("scp", "-F", place.ssh_config, file, f"relayed:{project.there}/copy"))
        copies.append(
            Row(f"{size(megabytes)}: the whole `up` that uploads it", times["`up` that uploads it"], "scp", scp, 1.25)
        )
        on_the_login_node(f"rm {project.there}/copy")
        file.unlink()
        return times

    def size(megabytes: int) -> str:
        return f"{megabytes / 1000:g} GB SIF"

    yield from _grown(measure, 500, size)
    yield copies[-1]


def _fill(file: Path, megabytes: int) -> None:
    """With bytes that don't compress, as a SIF's don't."""
    with file.open("wb") as writer:
        for _ in range(megabytes):
            writer.write(os.urandom(1_000_000))
        os.fsync(writer.fileno())


def _grown(measure: Callable[[int], Times], size: int, named: Callable[[int], str]) -> Iterator[Row]:
    say(named(size))
    small = measure(size)
    say(named(10 * size))
    with memory_of_our_python() as memory:
        large = measure(10 * size)
    for case, taken in large.items():
        yield Row(f"{named(10 * size)}: {case}", taken, named(size), small[case], 10)
    yield Row(f"{named(10 * size)}: our largest process", memory.peak_mb, "the limit", MOST_MB, 1, "MB")
