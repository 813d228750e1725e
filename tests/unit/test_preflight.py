"""What a preflight remembers, and what it makes of a PBS server's recorded answers."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuyard.discovery.answers import Answer
from gpuyard.execution.needs import Artifacts
from gpuyard.interfaces.scout import Outlook, Scout
from gpuyard.preflight import preflight
from gpuyard.schedulers.pbs import outlook

LINES = (Path(__file__).with_name("recorded") / "pbs-site.jsonl").read_text().splitlines()
PBS = {row["case"]: Answer(row["stdout"], int(row["exit"])) for row in map(json.loads, LINES)}


@pytest.mark.parametrize(
    ("keys", "fixes"),
    [
        ("queue: gpu, gpus: 1, time: 48h", []),
        ("queue: gpu, gpus: 4, nodes: 3, time: 49h", ["Ask for at most 48h.", "Ask for at most 8 in all."]),
        ("queue: gpus", ["Did you mean `gpu`?"]),
    ],
)
def test_pbs(one_job, keys, fixes):
    (job,) = one_job(keys, "kind: pbs, ssh: local").jobs
    answers = {"queues": PBS["queues"], "server": PBS["server"], "nodes": PBS["nodes-busy"]}
    assert [finding.fix for finding in outlook.read(answers, job).findings] == fixes
    assert outlook.read(answers | {"queues": PBS["server-down-queues"]}, job) == Outlook()


def test_the_cluster_is_asked_only_about_what_has_changed_or_was_amiss(plan_of, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "src").mkdir()
    asked = []

    class Here(Scout):
        def outlook(self):
            asked.append("request")
            return Outlook()

        def inside(self, probe):
            asked.append("software")
            return subprocess.run(["sh", "-c", probe.spec.run], capture_output=True, text=True, cwd=tmp_path).stdout

    def after(program, keys="env: {LR: 1}"):
        (tmp_path / "src/a.py").write_text(program)
        plan = plan_of(
            f"gpuyard:clusters: {{c: {{kind: local}}}}\ngpuyard:jobs: {{j: {{code: src, run: a.py, {keys}}}}}"
        )
        asked.clear()
        found = preflight(plan, plan.jobs[0], SimpleNamespace(scout=Here, artifacts=Artifacts()))
        return sorted(asked), [finding.rule for finding in found]

    assert after("import os") == (["request", "software"], [])
    assert after("import os\nprint(", "env: {LR: 2}") == ([], ["python-syntax"])
    assert after("import os", "time: 1h") == (["request"], [])
    assert after("import absent") == after("import absent") == (["software"], ["missing-package"])
    assert after("import absent", "env: {PATH: '${CODE_DIR}/bin:${PATH}'}") == (["software"], [])


@pytest.mark.parametrize(
    ("body", "errors"),
    [
        ("module load cuda\n#SBATCH --gres=gpu:1\ntrue", [("job.sh", 4, "ignored-directive")]),
        ("true\n#SBATCH --time=9", []),
        ("sbatch <<END\n#!/bin/sh\n#SBATCH --gres=gpu:1\nEND", []),
        ("true\n##SBATCH --gres=gpu:1", []),
    ],
)
def test_a_directive_below_a_command_stops_a_run_only_if_the_job_would_miss_it(plan_of, tmp_path, body, errors):
    (tmp_path / "job.sh").write_text(f"#!/bin/bash\n#SBATCH --time=5\n{body}\n")
    plan = plan_of("gpuyard:clusters: {c: {kind: slurm, ssh: local}}\ngpuyard:jobs: {j: {script: job.sh}}")
    scout = SimpleNamespace(outlook=Outlook, outside=lambda _: "", inside=lambda _: "", sees_the_nodes=False)
    found = preflight(plan, plan.jobs[0], SimpleNamespace(scout=lambda _: scout, artifacts=Artifacts()))
    assert [(each.file, each.line, each.rule) for each in found if each.severity == "error"] == errors
    assert {each.severity for each in plan.findings} <= {"warning"}
