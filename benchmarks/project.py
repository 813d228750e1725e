"""A project as `gpuyard init` makes it, with a folder of its own on the lab's login node."""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.measure import run, seconds
from tests.support.relay import Relay, ssh_config

IMAGE = "/opt/images/python.sif"
# Pulumi rewrites its whole state at each step of a first `up`.
NO_CHECKPOINTS = {"PULUMI_SKIP_CHECKPOINTS": "true", "PULUMI_EXPERIMENTAL": "true"}
_MOST_IN_A_STACK_FILE = 500
_FLOOR = Path(__file__).parent / "floor"


def on_the_login_node(script: str) -> str:
    return run("ssh", "-F", os.environ["GPUYARD_SSH_CONFIG"], "gpuyard-lab", script)


@dataclass(frozen=True)
class Bench:
    """A place for projects on this machine, one on the cluster, and the way between them."""

    here: Path
    there: str
    relay: Relay
    ssh_config: str


@contextmanager
def bench(round_trip_s: float) -> Iterator[Bench]:
    relay, there = Relay(round_trip_s=round_trip_s), f"/work/alice/bench-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as here:
        try:
            yield Bench(Path(here), there, relay, ssh_config(Path(here), relay.port))
        finally:
            relay.close()
            on_the_login_node(f"rm -rf {there}")


def training_jobs(count: int, changed: int = 0) -> dict[str, dict[str, object]]:
    """`changed` alters the first one."""
    return {
        f"train-{n}": {"image": IMAGE, "gpus": 1, "time": "4h", "run": f"python train.py --seed {n or changed}"}
        for n in range(count)
    }


class Project:
    def __init__(self, place: Bench, name: str, older_cli: bool = False) -> None:
        self.folder, self.there = place.here / name, f"{place.there}/{name}"
        self.env = {"GPUYARD_SSH_CONFIG": place.ssh_config, "XDG_CACHE_HOME": str(place.here / "cache")}
        # Empty, so that the project's own backend counts, and not the lab's.
        self.env["PULUMI_BACKEND_URL"] = ""
        if older_cli:
            self.env["PATH"] = f"{os.environ['LAB_OLDER_PULUMI']}:{os.environ['PATH']}"
        self.cluster = {"site": "twcc", "ssh": "relayed", "account": "lab", "dir": self.there}
        run("gpuyard", "init", self.folder, env=self.env)
        self._file = self.folder / "stacks/Pulumi.dev.yaml"
        self._salt = yaml.safe_load(self._file.read_text())["encryptionsalt"]

    def declare(
        self,
        jobs: Mapping[str, object],
        images: Mapping[str, object] | None = None,
        data: Mapping[str, object] | None = None,
    ) -> None:
        config: dict[str, object] = {"gpuyard:clusters": {"hpc": self.cluster}, "gpuyard:images": images or {}}
        config["gpuyard:data"] = data or {}
        if len(jobs) > _MOST_IN_A_STACK_FILE:
            (self.folder / "jobs.yaml").write_text(yaml.safe_dump({"jobs": jobs}))
            config["gpuyard:include"] = ["jobs.yaml"]
        else:
            config["gpuyard:jobs"] = jobs
        self._file.write_text(yaml.safe_dump({"encryptionsalt": self._salt, "config": config}))

    def run(self, *command: object, **env: str) -> str:
        return run(*command, folder=self.folder, env=self.env | env)

    def up(self, expect: str, **env: str) -> float:
        """Seconds. `expect` is from Pulumi's summary, so that a run that did something else doesn't count."""
        said: list[str] = []
        taken = seconds(lambda: said.append(self.run("pulumi", "up", "--yes", "--skip-preview", **env)))
        summary = " ".join(said[0].rpartition("Resources:")[2].partition("Duration")[0].split())
        assert summary.startswith(expect), summary
        return taken

    def resources(self) -> list[dict[str, object]]:
        found: list[dict[str, object]] = json.loads(self.run("pulumi", "stack", "export"))["deployment"]["resources"]
        return found


class Floor(Project):
    """Pulumi alone: the very resources of another project, with a provider that does nothing."""

    def __init__(self, place: Bench, name: str) -> None:
        super().__init__(place, name)
        self.declare({})
        shutil.copy(_FLOOR / "program.py", self.folder / "__main__.py")
        plugin = self.folder / ".runtime/bin/pulumi-resource-gpuyard"
        plugin.write_text(f'#!/bin/sh\nexec "${{0%/*}}/python" -P "{_FLOOR}/provider.py" "$@"\n')

    def mirror(self, project: Project) -> None:
        (self.folder / "resources.json").write_text(json.dumps(project.resources()))
