"""From an edit to a job's last line, beside rsync, sbatch and tail. Also many files, many runs, and the sampler."""

import os
import random
import resource
import subprocess
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.measure import Row, medians, run, seconds
from benchmarks.project import Bench, Project, on_the_login_node
from gpuyard.execution.script import own_part

# Slurm adds up to a second to each round at random, so it takes many to tell two sides apart.
ROUNDS = 25
_PROGRAM = 'import os\nprint("edit {}", os.environ["LR"])\nprint("the last line")\n'
_BY_HAND = "#!/bin/bash -l\n#SBATCH --time=5 --mem=100M --output=%j.out\nLR=0.1 python3 train.py\n"
_JOB = {"code": "src", "time": "5m", "memory": "100MB", "env": {"LR": "0.1"}, "run": "python3 train.py"}
_EDITS = count()
_PACE = random.Random(0)


def _project(place: Bench, name: str) -> Project:
    project = Project(place, name)
    project.cluster = {"kind": "slurm", "ssh": "relayed", "dir": project.there}
    (project.folder / "src").mkdir()
    (project.folder / "src/job.sh").write_text(_BY_HAND)
    _edit(project)
    project.declare({"train": _JOB})
    return project


def _edit(project: Project) -> None:
    (project.folder / "src/train.py").write_text(_PROGRAM.format(next(_EDITS)))


def _until_the_last_line(project: Project, script: str) -> float:
    # Slurm starts jobs on the beat of a clock, which a pause of any length keeps from favouring a side.
    time.sleep(1 + _PACE.random())
    start = time.perf_counter()
    options = {"cwd": project.folder, "env": os.environ | project.env, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["sh", "-ec", script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options
    ) as process:  # type: ignore[call-overload]
        assert b"the last line\n" in process.stdout, f"{script} never printed it"
        taken = time.perf_counter() - start
        if "tail" in script:
            process.terminate()
    return taken


def loop(place: Bench) -> Iterator[Row]:
    (project := _project(place, "loop")).up("+ ")
    there = f"{place.there}/by-hand"

    def ours() -> float:
        _edit(project)
        return _until_the_last_line(project, "exec gpuyard run train")

    def with_a_setting() -> float:
        return _until_the_last_line(project, f"exec gpuyard run train --set env.LR={next(_EDITS)}")

    def theirs(options: str = "") -> float:
        _edit(project)
        ssh = f"ssh -F {place.ssh_config} {options}"
        return _until_the_last_line(
            project,
            f"""rsync -a -e '{ssh}' src/ relayed:{there}
id=$({ssh} relayed 'cd {there} && sbatch --parsable job.sh')
exec {ssh} relayed "touch {there}/$id.out; timeout 20 tail -n +1 -f {there}/$id.out" """,
        )

    edit, setting, by_hand = medians((ours(), with_a_setting(), theirs()) for _ in range(ROUNDS))
    yield Row("`run` after an edit", edit, "rsync, ssh sbatch, ssh tail", by_hand, 1)
    yield Row("`run --set env.LR=...`", setting, "`run` after an edit", edit, 1.1)
    yield _first_preflight(project)
    master = f"-S {place.here}/master"
    run("sh", "-c", f"ssh -F {place.ssh_config} {master} -fNM relayed >/dev/null 2>&1")
    project.run("gpuyard", "login")
    try:
        edit, by_hand = medians((ours(), theirs(master)) for _ in range(ROUNDS))
    finally:
        project.run("gpuyard", "login", "--close")
        run("sh", "-c", f"ssh -F {place.ssh_config} {master} -O exit relayed")
    yield Row("`run` after an edit, with a master connection", edit, "the same, with one", by_hand, 1.5)


def _first_preflight(project: Project) -> Row:
    """Each round has a cache of its own, so nothing is remembered."""

    def submitted(*options: str) -> float:
        cache = str(project.folder.parent / f"cache{next(_EDITS)}")
        return seconds(lambda: project.run("gpuyard", "run", "train", "--detach", *options, XDG_CACHE_HOME=cache))

    first, without = medians((submitted(), submitted("--no-preflight")) for _ in range(3))
    return Row("What the first preflight adds", first - without, "the limit", 3, 1)


def many_files(place: Bench) -> Iterator[Row]:
    project, chance = _project(place, "files"), random.Random(0)
    for n in range(50_000):
        (file := project.folder / f"src/part{n // 100}/module{n}.py").parent.mkdir(exist_ok=True)
        file.write_text(chance.randbytes(1024).hex())
    run("git", "init", project.folder)
    project.up("+ ")
    _until_the_last_line(project, "gpuyard run train")

    def disk() -> float:
        return int(on_the_login_node(f"du -sk {project.there}").split()[0]) / 1024

    def changed() -> float:
        _edit(project)
        return _until_the_last_line(project, "gpuyard run train")

    before, one = disk(), changed()
    added = disk() - before
    one, none = medians((changed() if n else one, _until_the_last_line(project, "gpuyard run train")) for n in range(3))
    yield Row("50,000 files: `run`, one file changed", one, "none changed", none, 2)
    yield Row("50,000 files: the disk that this adds", added, "the disk used before", before, 0.05, "MB")
    project.up("~ 3 updated")

    def up_after_an_edit() -> float:
        _edit(project)
        return project.up("~ 3 updated")

    one, none = medians((up_after_an_edit(), project.up("7 unchanged")) for _ in range(3))
    yield Row("50,000 files: `up`, one file changed", one, "none changed", none, 2)


def many_runs(place: Bench) -> Iterator[Row]:
    """The past runs are copies of a real one's notes and record, under other ids."""
    (project := _project(place, "runs")).up("+ ")
    run_id = project.run("gpuyard", "run", "train", "--detach").strip()
    project.run("gpuyard", "logs", "-f", "train")
    times = []
    for total in (500, 5000):
        copy = f"""import glob
for path in glob.glob(".gpuyard/runs/train/{run_id}@*") + glob.glob("records/train/{run_id}.json"):
    for n in range(1, {total}):
        open(path.replace("/{run_id}", "/%d" % (10**6 + n)), "w").write(open(path).read())"""
        on_the_login_node(f"cd {project.there} && python3 -c '{copy}'")
        assert f'"runs": {total}' in project.run("gpuyard", "usage", "--json")
        rounds = (
            [seconds(lambda: project.run("gpuyard", "status")), seconds(lambda: project.run("gpuyard", "usage"))]
            for _ in range(3)
        )
        times.append(medians(rounds))
    for command, few, many in zip(("status", "usage"), *times, strict=True):
        yield Row(f"5,000 past runs: `{command}`", many, "500", few, 10)


def sampler(place: Bench) -> Iterator[Row]:
    """It counts the lab's stand-in for nvidia-smi, which is lighter than the real one."""
    duration, tools = 120, Path(__file__).parents[1] / "tests/lab/hpc"
    values = (
        f"GPUYARD_DIR={place.here} gpuyard_job=j gpuyard_run_id=1 gpuyard_gpus=8 gpuyard_sampled=x PATH={tools}:$PATH"
    )
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work = f"GPUYARD_SAMPLED=x sleep {duration}"
    run("bash", "-c", f"{own_part('notes usage')}{values}; gpuyard_start_sampler $$ 0 ''; {work}; gpuyard_stop_sampler")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert (place.here / "records/j/1.usage.0.0").read_text().count("\nat ") > 5
    yield Row("Sampling a run: CPU time", sum(after[:2]) - sum(before[:2]), "the run's time", duration, 0.01)
