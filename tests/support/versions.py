"""Other versions of gpuyard than the checkout's, which run with the dependencies of our own virtualenv."""

import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

from tests.support.lab import REPOSITORY, run

RELEASES = ["08d54c8"]
"""The commits that users may upgrade from."""
EXTRA_COMMAND = ": edited"
_EMBEDDED_PROGRAMS = ("jupyter_launcher.py", "pod_agent.py")
_ROLES = {"pulumi-language-python-exec": "program", "gpuyard.provider.main": "plugin", "/gpuyard\n": "cli"}
# Python runs this at every start. It notes where each process takes gpuyard's modules from.
_WITNESS = """
import json, sys

class Witness:
    def find_spec(self, name, path, target=None):
        if name.startswith("gpuyard."):
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            with open({log!r}, "a") as log:
                log.write(json.dumps([sys.orig_argv, sys.modules["gpuyard"].__file__]) + "\\n")

sys.meta_path.insert(0, Witness())
"""


class Version:
    """The package under `source`, with the commands that its own pyproject.toml names."""

    def __init__(self, source, folder):
        self.package, self._folder = source / "components/gpuyard", folder
        (folder / "bin").mkdir(parents=True)
        for name, target in tomllib.loads((source / "pyproject.toml").read_text())["project"]["scripts"].items():
            module, function = target.split(":")
            command = folder / "bin" / name
            command.write_text(f"#!{sys.executable}\nfrom {module} import {function}\nraise SystemExit({function}())\n")
            command.chmod(0o755)
        (folder / "sitecustomize.py").write_text(_WITNESS.format(log=str(folder / "imports.jsonl")))

    def use_in(self, project):
        project.env["PATH"] = f"{self._folder / 'bin'}:{os.environ['PATH']}"
        project.env["PYTHONPATH"] = f"{self._folder}:{self.package.parent}"

    def packages_that_ran(self):
        """The folders that the program, the plugin and the CLI were imported from while this version was in use."""
        found = {}
        for line in (self._folder / "imports.jsonl").read_text().splitlines():
            arguments, file = json.loads(line)
            command = "".join(f"{argument}\n" for argument in arguments[:4])
            if role := next((role for mark, role in _ROLES.items() if mark in command), None):
                found.setdefault(role, set()).add(Path(file).parent)
        return found


def released(commit, folder):
    git = ("git", "-C", REPOSITORY)
    is_there = run(*git, "cat-file", "-e", f"{commit}^{{commit}}", check=False).returncode == 0
    assert is_there, f"The release {commit} is not in this clone. If it is shallow, run `git fetch --unshallow`."
    folder.mkdir()
    run(*git, "archive", "--output", folder / "source.tar", commit, "components", "pyproject.toml")
    run("tar", "-xf", "source.tar", cwd=folder)
    return Version(folder, folder / "installed")


def todays(folder):
    return Version(REPOSITORY, folder)


def with_edited_scripts(folder):
    """Today's, as after a release that touched all the text of ours that runs on a cluster, and changed no behaviour."""
    shutil.copytree(REPOSITORY / "components", folder / "components", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(REPOSITORY / "pyproject.toml", folder)
    # What is under format_1 stands for an old release, so no later one edits it.
    files = [path for path in (folder / "components").rglob("*") if "format_1" not in path.relative_to(folder).parts]
    assert {path.name for path in files} >= set(_EMBEDDED_PROGRAMS), "A program that we embed has a new name."
    for path in files:
        if path.suffix in (".sh", ".j2") or path.name in _EMBEDDED_PROGRAMS:
            text = path.read_text().removesuffix("\n") + "\n# An edit.\n"
            if path.suffix == ".sh":
                # Comments may be left out of a script, and a command can't be.
                text = re.sub(r"\A(#.*\n)*", rf"\g<0>{EXTRA_COMMAND}\n", text)
            path.write_text(text)
    return Version(folder, folder / "installed")


def beyond_scripts(steps):
    """The steps other than a script's update in place."""

    def is_script(kind, name):
        return kind == "CronJob" or (kind == "File" and name.startswith("jobs/"))

    return [(op, kind, name) for op, kind, name in steps if not (op == "update" and is_script(kind, name))]
