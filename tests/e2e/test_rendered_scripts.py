"""Checks that need the lab's tools, and no server."""

import pytest

from gpuyard.remote.local import LocalTransport, child_process
from tests.support.lab import REPOSITORY, run


@pytest.mark.slow
def test_the_shipped_stacks_scripts_pass_shellcheck(tmp_path):
    for stack in (REPOSITORY / "stacks").glob("Pulumi.*.yaml"):
        run("gpuyard", "render", stack, "--out", tmp_path / stack.stem)
    scripts = list(tmp_path.rglob("*.sh"))
    assert len(scripts) >= 3
    run("shellcheck", *scripts)


def test_the_scripts_of_every_kind_and_runtime_pass_shellcheck():
    scripts = list((REPOSITORY / "tests/snapshots/expected/rendered").rglob("*.sh.txt"))
    assert {script.parent.name for script in scripts} >= {"slurm", "pbs", "podman", "podman-hpc"}
    run("shellcheck", *scripts)


@pytest.mark.parametrize("login", [False, True])
def test_a_script_gets_past_tcsh(login):
    class Tcsh(LocalTransport):
        def start(self, command):
            return child_process(["tcsh", "-c", command])

    assert Tcsh("host").run("x='a!b'\necho \"$x\" 2>&1", login=login).text == "a!b\n"
