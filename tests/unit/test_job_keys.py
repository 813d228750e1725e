"""The keys of a job that no scheduler could honour as written."""

import pytest

from gpuyard.plan.code import read_tree
from gpuyard.rules.cost import cost_of

SLURM = "kind: slurm, ssh: h"


@pytest.mark.parametrize(
    ("keys", "rule", "said"),
    [
        ("after: trian", "unknown-job", "Did you mean `train`?"),
        ("after: train", "invalid-value", "wait for each other"),
        ("array: 1002", "array-size", "at most 1,001"),
        ("sweep: {A: [x, x]}", "invalid-value", "a value twice"),
        ("sweep: {A: []}", "invalid-value", "`sweep.A`"),
        ("requeue: 2, time: 5m", "invalid-value", "5m before the time limit"),
        ("requeue: {max: 2, signal: KILL}, time: 1h", "invalid-value", "USR1"),
        ("code: nowhere", "missing-file", "no folder nowhere"),
        ("pythonpath: lib", "invalid-value", "there is no `code`"),
        ("venv: {requirements: r.txt}", "missing-file", "no r.txt"),
        ("mail: $Your_email", "invalid-value", "not a mail address"),
        ("directives: {array: 0-3}", "reserved-directive", "Use the key `array`"),
    ],
)
def test_refusals(one_job, keys, rule, said):
    (finding,) = one_job(keys, SLURM).findings
    assert (finding.rule, finding.severity, finding.line) == (rule, "error", 5)
    assert said in str(finding)


def test_cost_multiplies_points_and_restarts(one_job):
    (job,) = one_job("gpus: 1, time: 1h, array: 2, sweep: {A: [x, y, z]}, requeue: 1").jobs
    assert cost_of(job).amount == 58 * 2 * 3 * 2


def test_code_is_what_git_would_see_without_the_projects_state(tmp_path):
    names = [".git/HEAD", ".state/key", "a.py", "a.ckpt", "pkg/b.py", "pkg/keep.ckpt", "pkg/out/c", "out/d"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / ".gitignore").write_bytes(b"\xef\xbb\xbf*.ckpt\r\n/out\r\n")
    (tmp_path / "pkg/.gitignore").write_text("!keep.ckpt\n")
    (tmp_path / "pkg/other.ckpt").touch()
    inner = [".gitignore", "b.py", "keep.ckpt", "out/c"]
    assert list(read_tree(tmp_path / "pkg", tmp_path).files) == inner
    assert list(read_tree(tmp_path, tmp_path).files) == [".gitignore", "a.py", *(f"pkg/{name}" for name in inner)]
