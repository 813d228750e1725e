"""A user's Pulumi project in a folder of its own, driven through the real commands."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from gpuyard.start.project import NEEDED
from gpuyard.start.templating import render
from tests.support.lab import REPOSITORY, eventually, run
from tests.support.processes import descendants, end
from tests.support.terminal import terminal

RELEASED_FIELDS = ("name", "cluster", "id", "state", "reason", "exit_code")
"""These are the fields that `status --json` has always had."""


@dataclass
class Outcome:
    status: int
    said: str
    steps: list
    """(operation, last part of the type, name) of each resource that is not left as it is."""


class Project:
    def __init__(self, folder, stack="dev", older_cli=False, as_the_checkout=False):
        """By default with the files that `gpuyard init` writes."""
        self.folder, self.stack, self.config = folder, stack, {}
        (folder / "stacks").mkdir(parents=True)
        (folder / ".state").mkdir()
        if as_the_checkout:
            (folder / ".venv").symlink_to(sys.prefix)
            for name in ("Pulumi.yaml", "__main__.py"):
                shutil.copy(REPOSITORY / name, folder)
            shutil.copytree(REPOSITORY / "policies", folder / "policies")
        else:
            for name, template in NEEDED.items():
                self.write(name, render(template, name="gpuyard")).chmod(0o755 if "/bin/" in name else 0o644)
        self.env = os.environ | {"PULUMI_DEBUG_COMMANDS": "1", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}
        # A preflight takes a container, which only the tests of mistakes and of the loop can afford.
        self.env["GPUYARD_NO_PREFLIGHT"] = "1"
        del self.env["PULUMI_BACKEND_URL"]
        if older_cli:
            self.use_older_cli()
        self.pulumi("stack", "init", stack)

    def use_older_cli(self):
        self.env["PATH"] = f"{os.environ['LAB_OLDER_PULUMI']}:{os.environ['PATH']}"

    @property
    def stack_file(self):
        return self.folder / "stacks" / f"Pulumi.{self.stack}.yaml"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def declare(self, **sections):
        """Sets whole sections of the stack file, and keeps the others."""
        self.config |= sections
        self.save()

    def save(self):
        stored = yaml.safe_load(self.stack_file.read_text())
        secrets = {key: value for key, value in stored.get("config", {}).items() if key == "gpuyard:secrets"}
        stored["config"] = {f"gpuyard:{key}": value for key, value in self.config.items()} | secrets
        self.stack_file.write_text(yaml.safe_dump(json.loads(json.dumps(stored)), sort_keys=False))

    def set_secret(self, name, value):
        self.pulumi("config", "set", "--secret", "--path", f"gpuyard:secrets.{name}", "--", value)

    def line_of(self, text):
        return next(n for n, line in enumerate(self.stack_file.read_text().splitlines(), 1) if text in line)

    def pulumi(self, *arguments, **options):
        return run("pulumi", "--non-interactive", *arguments, cwd=self.folder, env=self.env, **options)

    def gpuyard(self, *arguments, **options):
        return run("gpuyard", *arguments, cwd=self.folder, env=self.env, **options)

    @contextmanager
    def in_background(self, *arguments):
        """gpuyard, with what it prints on `stdout`."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(["gpuyard", *arguments], cwd=self.folder, env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def up_in_background(self):
        """Pulumi's process, whose `said()` is its output so far."""
        log = self.folder.parent / f"{self.folder.name}-up.log"
        command = ["pulumi", "up", "--non-interactive", "--yes", "--skip-preview"]
        options = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        with log.open("w") as file, subprocess.Popen(command, stdout=file, **options) as process:
            process.said = log.read_text
            try:
                yield process
            finally:
                plugins = list(descendants(process.pid))
                process.kill()
                end(plugins)

    def on_a_terminal(self, *arguments):
        return terminal("gpuyard", *arguments, cwd=self.folder, env=self.env)

    def submit(self, *names):
        """The last one's id."""
        return self.gpuyard("submit", *names).stdout.split()[-1]

    def runs(self, *arguments, **options):
        return json.loads(self.gpuyard("status", "--json", *arguments, **options).stdout)["runs"]

    def run_once(self, name, *states):
        """The job's latest run, once it is in one of these states."""
        seen = []

        def has_arrived():
            seen.append(self.runs(name)[-1])
            return seen[-1]["state"] in states

        try:
            eventually(has_arrived, 240)
        except AssertionError as error:
            error.add_note(f"last seen: {seen[-1:]}\n{self.gpuyard('logs', name, '--tail=20', check=False).said}")
            raise
        return seen[-1]

    def _operation(self, *arguments, check):
        log = self.folder.parent / f"{self.folder.name}-events.json"
        log.unlink(missing_ok=True)
        done = self.pulumi(*arguments, "--event-log", log, check=check)
        # After a failure Pulumi interrupts its own language host, which may not have ended yet.
        assert done.said.count("Traceback") <= done.said.count("KeyboardInterrupt"), done.said
        assert check or done.returncode, f"this should have failed:\n{done.said}"
        events = map(json.loads, log.read_text().splitlines()) if log.exists() else ()
        steps = [event["resourcePreEvent"]["metadata"] for event in events if "resourcePreEvent" in event]
        skipped = ("same", "refresh", "create-replacement", "delete-replaced")
        changes = {
            (step["op"], step["type"].rpartition(":")[2], step["urn"].rpartition("::")[2])
            for step in steps
            if step["op"] not in skipped
        }
        return Outcome(done.returncode, done.said, sorted(changes))

    def preview(self, *options, fails=False):
        return self._operation("preview", *options, check=not fails)

    def up(self, *options, fails=False):
        """With no preview first: it takes half the time, and no guard can hide behind the preview's."""
        return self._operation("up", "--yes", "--skip-preview", *options, check=not fails)

    def destroy(self, *options, fails=False):
        return self._operation("destroy", "--yes", "--skip-preview", *options, check=not fails)

    def outputs(self):
        return json.loads(self.pulumi("stack", "output", "--json").stdout)

    def stored_text(self):
        """All that Pulumi keeps: the state, with its history and backups."""
        files = [path for path in Path(self.folder / ".state").rglob("*") if path.is_file()]
        return "".join(path.read_text(errors="replace") for path in files)
