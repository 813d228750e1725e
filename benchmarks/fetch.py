"""`fetch`, beside rsync over the same link. Each side makes its own login."""

import shutil
from collections.abc import Iterator

from benchmarks.measure import Row, medians, seconds
from benchmarks.project import Bench, Project, on_the_login_node

ROUNDS = 3
MAKE = {
    "1 GB": "head -c 1000000000 /dev/urandom >weights",
    "20,000 files of 2 KB": "for n in $(seq 100); do mkdir $n; head -c 400000 /dev/urandom | split -b 2000 - $n/; done",
}


def rows(place: Bench) -> Iterator[Row]:
    project = Project(place, "fetch")
    project.cluster = {"kind": "slurm", "ssh": "relayed", "dir": project.there}
    project.declare({"train": {"run": "true", "time": "5m"}})
    project.up("+ ")
    project.run("gpuyard", "submit", "--wait", "train")
    results = f"{project.there}/results/train"

    def ours() -> None:
        project.run("gpuyard", "fetch", "train", "--out", "ours")

    def theirs() -> None:
        project.run("rsync", "-a", "-e", f"ssh -F {place.ssh_config}", f"relayed:{results}/", "theirs")

    def start() -> None:
        """It loads all that `fetch` does before it asks the cluster anything, and ends at an unknown name."""
        project.run("sh", "-c", "! gpuyard fetch train --stack dev --cluster absent")

    def one_round() -> list[float]:
        times = [seconds(action) for action in (ours, theirs, ours, theirs, start)]
        project.run("diff", "-r", "ours", "theirs")
        for side in ("ours", "theirs"):
            shutil.rmtree(project.folder / side)
        return times

    for what, make in MAKE.items():
        on_the_login_node(f"rm -rf {results} && mkdir {results} && cd {results} && {make}")
        first, rsync, again, rsync_again, start_up = medians(one_round() for _ in range(ROUNDS))
        yield Row(f"`fetch` of {what}", first, "rsync", rsync, 1.25)
        yield Row(f"`fetch` of {what}, nothing changed", again, "rsync, plus our start-up", rsync_again + start_up, 1)
