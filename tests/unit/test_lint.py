"""`make lint` holds the design: these show that it can fail."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.lint.kind_names import comparisons_in
from tests.support.lab import REPOSITORY, run
from tests.support.package_copy import copy_of_the_package


@pytest.mark.parametrize(
    "source",
    [
        "kind == 'pbs'",
        "'pbs' != kind",
        "kind in ('slurm', 'pbs')",
        "{'pbs': 'qdel'}[kind]",
        "table['pbs']",
        "kind.startswith('pbs')",
        "match kind:\n case 'pbs': pass",
        "BATCH = ['pbs']\nkind in BATCH",
        "PBS: str = 'pbs'\nkind == PBS",
        "kinds & {'pbs'}",
    ],
)
def test_each_form_of_comparison_is_found(source):
    assert [name for _, name in comparisons_in(source, {"pbs"})] == ["pbs"]


def test_a_program_or_a_sentence_is_no_comparison():
    assert comparisons_in("run(['podman', 'ps']) == 'podman is missing'", {"podman"}) == []


@pytest.fixture
def lint(tmp_path):
    package = copy_of_the_package(tmp_path)
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)

    def after_adding(additions, *command):
        for name, text in additions.items():
            (package / name).write_text(f"{(package / name).read_text()}\n{text}\n")
        return run(*command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=False)

    return after_adding


def test_a_name_may_be_compared_only_in_its_own_folder(lint):
    additions = dict.fromkeys(["schedulers/pbs/checks.py", "schedulers/slurm/checks.py"], "KIND == 'pbs'")
    additions |= dict.fromkeys(["runtimes/podman_hpc/runtime.py", "rules/site.py"], "RUNTIME == 'podman-hpc'")
    done = lint(additions, sys.executable, REPOSITORY / "tests/lint/kind_names.py")
    files = [line.partition(":")[0].rpartition("/gpuyard/")[2] for line in done.stderr.splitlines()]
    assert (done.returncode, files) == (1, ["rules/site.py", "schedulers/slurm/checks.py"])


def test_a_cycle_fails_even_within_one_package_and_inside_a_function(lint):
    late_import = "def late():\n    from gpuyard.backends.batch import control"
    done = lint({"backends/batch/queue.py": late_import}, Path(sys.executable).with_name("lint-imports"), "--no-cache")
    assert (done.returncode, "There is no import cycle, at any depth BROKEN" in done.stdout) == (1, True)


def test_make_lint_runs_both():
    commands = run("make", "--dry-run", "lint", cwd=REPOSITORY).stdout
    assert ("lint-imports" in commands, "tests/lint/kind_names.py" in commands) == (True, True)
