"""`check` and `render` as a user runs them, on the shipped stacks."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.lab import REPOSITORY, run

GPUYARD = Path(sys.prefix) / "bin/gpuyard"
STACKS = sorted(path.name.split(".")[1] for path in (REPOSITORY / "stacks").glob("Pulumi.*.yaml"))


def gpuyard(*arguments, cwd=REPOSITORY):
    done = run(GPUYARD, *arguments, cwd=cwd, check=False)
    assert "Traceback" not in done.said
    return done


@pytest.mark.parametrize("stack", STACKS)
def test_a_shipped_stack_is_clean_and_renders_each_workload(stack, tmp_path):
    report = json.loads(gpuyard("check", "-s", stack, "--json").stdout)
    # TWCC's examples together have more GPUs than one user may hold, so they would take turns.
    assert [found for found in report["findings"] if found["rule"] != "gpus-per-user"] == []
    assert gpuyard("render", "-s", stack, "--out", tmp_path).returncode == 0
    rendered = {(path.parent.name, path.stem) for path in tmp_path.glob("*/*")}
    assert rendered >= {(workload["cluster"], workload["name"]) for workload in report["workloads"]} != set()


def test_the_json_report_of_a_file_outside_any_project(tmp_path):
    job = "image: /a.sif, run: x, gpus: 1, cpus: 5, time: 2h"
    text = f"config:\n  gpuyard:clusters: {{t: {{site: twcc, account: x}}}}\n  gpuyard:jobs: {{a: {{{job}}}}}\n"
    (tmp_path / "mine.yaml").write_text(text)
    done = gpuyard("check", "mine.yaml", "--json", cwd=tmp_path)
    assert done.returncode == 1
    assert json.loads(done.stdout) == {
        "findings": [
            {
                "rule": "cpus-per-gpu",
                "severity": "error",
                "file": "mine.yaml",
                "line": 3,
                "message": "job `a` asks for 5 CPUs with 1 GPU, but the site allows at most 4 CPUs for each GPU.",
                "fix": "Set `cpus: 4`, or remove `cpus` to get that.",
            }
        ],
        "workloads": [
            {"name": "a", "cluster": "t", "queue": "gp1d", "nodes": 1, "gpus": 1, "cpus": 5, "memory_mib": 92160}
            | {"time_s": 7200, "cost": {"amount": 116, "unit": "NTD"}}
        ],
        "waivers": [],
    }
    assert gpuyard("render", "mine.yaml", "--out", "out", cwd=tmp_path).returncode == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["check", "-s", "twc"], 1, "Did you mean `twcc`?"),
        (["check", "nowhere.yaml"], 1, "No such file"),
        (["logs", "explor", "-s", "gpu-dev"], 1, "Did you mean `explore`?"),
        (["render", "-s", "twcc"], 2, "--out"),
    ],
)
def test_exit_statuses(arguments, status, said):
    done = gpuyard(*arguments)
    assert (done.returncode, said in done.said) == (status, True)
