"""`gpuyard discover local`, on a machine of stand-ins."""

import json
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from gpuyard.cli.main import main
from tests.support.stand_ins import stand_ins  # noqa: F401

pytestmark = pytest.mark.usefixtures("stand_ins")
LINES = (Path(__file__).with_name("recorded") / "pbs-site.jsonl").read_text().splitlines()


@pytest.fixture
def discover(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["gpuyard", "discover", *arguments])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def machine(request):
    """It answers only the very commands that were recorded from PBS."""
    rows = [row for row in map(json.loads, LINES) if row["case"] in ("queues", "server", "nodes-busy")]
    cases = "".join(f"'{row['command']}') printf %s {shlex.quote(row['stdout'])} ;;\n" for row in rows)
    replay = f'case "${{0##*/}} $*" in\n{cases}*) exit 2 ;; esac'
    made = request.getfixturevalue("stand_ins")
    made.write(qstat=replay, pbsnodes=replay, podman="")
    return made


def test_the_kind_is_found_and_can_be_chosen(machine, discover):
    status, profile, _ = discover("local")
    keys = yaml.safe_load(profile)
    assert (status, keys["kind"], keys["ssh"], list(keys["queues"])) == (0, "pbs", "local", ["default", "cpu", "gpu"])
    assert yaml.safe_load(discover("local", "--kind", "podman")[1])["hosts"] == ["local"]
    machine.write(pbsnodes=None, podman=None)
    status, profile, said = discover("local")
    assert (status, profile, "neither Slurm, PBS, Podman nor GPUs" in said) == (1, "", True)


def test_the_module_is_one_that_gives_a_runtime(machine, discover):
    (machine.home / "opt").mkdir()
    (machine.home / "opt/apptainer").symlink_to(machine.bin / "podman")
    avail = r"/apps/singularity/modules:\napptainer-docs/1\ntools/Apptainer/\ntools/Apptainer/1.3(default)\n"
    machine.at_login(
        f"""echo Welcome; module() {{ case $* in *avail) printf '{avail}' >&2 ;; *tools/*) PATH=$PATH:~/opt ;; esac; }}"""
    )
    assert yaml.safe_load(discover("local")[1])["modules"] == ["tools/Apptainer"]
    machine.write(singularity="")
    assert "modules" not in discover("local")[1]


def test_a_file_is_never_overwritten(machine, discover, tmp_path):
    status, printed, said = discover("local", "--out", "sites/own.yaml")
    assert (status, printed, "`site: sites/own.yaml`" in said) == (0, "", True)
    (tmp_path / "sites/own.yaml").write_text("mine")
    status, _, said = discover("local", "--out", "sites/own.yaml")
    assert (status, "left alone" in said, (tmp_path / "sites/own.yaml").read_text()) == (1, True, "mine")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "Give an SSH address"),
        ("local --context x", 2, "Give an SSH address"),
        ("local --namespace x", 2, "goes with --context"),
        ("ssh://local/", 1, "is not an SSH address"),
        ("--context x", 1, "needs the `kubectl` command"),
    ],
)
def test_wrong_usage(discover, arguments, status, words):
    ended, printed, said = discover(*arguments.split())
    assert (ended, printed, words in said) == (status, "", True)
