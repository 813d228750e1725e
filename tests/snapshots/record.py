"""python -m tests.snapshots.record: writes expected/ from today's code."""

import json
import os
import shutil
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pulumi
from typer.testing import CliRunner

import gpuyard
from gpuyard.cli.main import COMMANDS, application
from gpuyard.kinds import LIFECYCLES
from gpuyard.offline import render_offline, valid_plan
from gpuyard.resources import declare_stack
from gpuyard.spec.project import find_stack
from tests.support.mocked import Resources

PROJECT = Path(__file__).with_name("project")
EXPECTED = Path(__file__).with_name("expected")


def declared(folder=PROJECT):
    """The inputs of every resource, by its type and name."""
    with chdir(folder), mock.patch.dict(os.environ, HF_TOKEN="a secret"):
        config = valid_plan(find_stack("dev")).stack.own_config

        def program():
            pulumi.runtime.set_all_config({key: json.dumps(value) for key, value in config.items()})
            declare_stack()

        return Resources().run(program).inputs_by_token


def rendered():
    with chdir(PROJECT):
        return render_offline(valid_plan(find_stack("dev")))


def help_text():
    pages = (
        CliRunner().invoke(application(), [*words, "--help"], prog_name="gpuyard", terminal_width=120).output
        for words in ([], *([name] for name in COMMANDS))
    )
    return "\n".join(pages)


def snapshot():
    """Texts by their paths below expected/. Scripts and manifests are left out of the inputs, since they are rendered."""
    inputs = {
        name: {key: value for key, value in values.items() if key not in ("content", "spec")}
        for name, values in sorted(declared().items())
    }
    return {f"rendered/{name}.txt": text for name, text in rendered().items()} | {
        "resources.txt": "".join(f"{name} {json.dumps(values, sort_keys=True)}\n" for name, values in inputs.items()),
        "help.txt": help_text(),
        "names.txt": "".join(f"{name}\n" for name in (*gpuyard.__all__, *sorted(LIFECYCLES))),
    }


if __name__ == "__main__":
    texts = snapshot()
    shutil.rmtree(EXPECTED, ignore_errors=True)
    for name, text in texts.items():
        (EXPECTED / name).parent.mkdir(parents=True, exist_ok=True)
        (EXPECTED / name).write_text(text)
