"""Reading a stack file: every fault has its line, its cause and a fix."""

import pytest

from gpuyard.offline import checked_plan, render_offline
from gpuyard.spec.project import find_stack

CLEAN = """\
config:
  aws:region: 1.10
  gpuyard:clusters:
    twcc: {site: twcc, account: x}
  gpuyard:images:
  gpuyard:services: ""
  gpuyard:jobs:
    train:
      image: /a.sif
      gpus: 1
      time: 4:00:00
      env: {ANSWER: no, COUNT: 3, RATE: 0.001, ON: true}
      run: |
        echo é
        echo two
"""


def plan_bytes(tmp_path, data):
    (tmp_path / "stack.yaml").write_bytes(data)
    return checked_plan(find_stack(file=tmp_path / "stack.yaml"))


def brief(plan):
    return [(finding.rule, finding.line) for finding in plan.findings]


@pytest.mark.parametrize(
    "saved",
    [CLEAN.encode("utf-8-sig"), CLEAN.encode("utf-16"), CLEAN.replace("\n", "\r\n").encode(), f"---\n{CLEAN}".encode()],
)
def test_files_as_editors_save_them(tmp_path, saved):
    clean = plan_bytes(tmp_path, CLEAN.encode())
    assert clean.findings == []
    assert clean.jobs[0].request.time_s == 14400
    assert clean.jobs[0].spec.env == {"ANSWER": "no", "COUNT": "3", "RATE": "0.001", "ON": "true"}
    assert render_offline(plan_bytes(tmp_path, saved)) == render_offline(clean)


@pytest.mark.parametrize(
    ("old", "new", "rule", "line", "said"),
    [
        ("      gpus", "\tgpus", "syntax", 10, "tab"),
        ("image: /a.sif", "image: a: b", "syntax", 9, "quote"),
        ("gpus: 1", "gpus: 1\n      gpus: 2", "duplicate-key", 11, "already set on line 10"),
        ("time:", "walltime:", "unknown-key", 11, "Did you mean `time`?"),
        ("gpus: 1", "partition: gp1d", "unknown-key", 10, "Did you mean `queue`?"),
        ("account: x", "account: x, per_gpu: {cpu: 4}", "unknown-key", 4, "Did you mean `cpus`?"),
        ("gpuyard:jobs", "gpuyard:job", "unknown-key", 7, "Did you mean `gpuyard:jobs`?"),
        ("gpuyard:jobs", "jobs", "unknown-key", 7, "Did you mean `gpuyard:jobs`?"),
        ("  gpuyard:jobs", "gpuyard:jobs", "unknown-key", 7, "below a line `config:`"),
        ("site: twcc", "site: twc", "unknown-site", 4, "Did you mean `twcc`?"),
        ("/a.sif", "pytorch-21.11-horovd", "unknown-image", 9, "Did you mean `pytorch-21.11-horovod`?"),
        ("/a.sif", "a.sif", "unknown-image", 9, "full path"),
        ("gpus: 1", "cluster: twc", "unknown-cluster", 10, "Did you mean `twcc`?"),
        ("gpus: 1", "nodes: true", "invalid-value", 10, "not a number"),
        ("gpus: 1", "nodes: 0", "invalid-value", 10, "greater than or equal to 1"),
        ("gpus: 1", "launch: each", "invalid-value", 10, "'per-gpu' or 'plain'"),
        ("gpus: 1", "args: [a]", "invalid-value", 10, "Keep one"),
        ("ANSWER: no", "ANSWER: No Way, A-B: 1", "invalid-value", 12, "variable's name"),
        ("ANSWER: no", "A: '${B}', B: '${A}'", "invalid-value", 12, "circle"),
        ("ON: true", "ON: True", "invalid-value", 12, 'Quote it: "True"'),
        ("train:", "my job:", "invalid-name", 8, "letters"),
        ("gpuyard:images:", "gpuyard:owner: Ann", "invalid-name", 5, "lower-case"),
        ("gpuyard:images:", "gpuyard:images: [a]", "invalid-value", 5, "mapping"),
        ("gpuyard:images:", "gpuyard:images: {a: {context: nowhere, registry: r}}", "missing-file", 5, "nowhere"),
        ("gpuyard:images:", "gpuyard:images: {a: {from: 'x:1', context: .}}", "invalid-value", 5, "mixes"),
        ("gpuyard:images:", "gpuyard:secrets: {TOKEN: hunter2}", "plain-secret", 5, "pulumi config set --secret"),
        ("gpuyard:images:", "gpuyard:images: &a {b: *a}", "syntax", 5, "alias"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, rule, line, said):
    found = plan_bytes(tmp_path, CLEAN.replace(old, new, 1).encode()).findings[0]
    assert (found.rule, found.severity, found.file, found.line) == (rule, "error", str(tmp_path / "stack.yaml"), line)
    assert said in str(found)
    assert "hunter2" not in str(found)


@pytest.mark.parametrize(
    "scalar", ["20.10", "11.0", "0123", "0755", "1e5", "2026-01-02", "9" * 30, "1_000", "0x10", "+1", ".5"]
)
def test_a_scalar_that_pulumi_would_change_must_be_quoted(one_job, scalar):
    (found,) = one_job(f"gpus: 1, time: 1h, env: {{V: {scalar}}}").findings
    assert (found.rule, found.line, found.fix) == ("changed-scalar", 5, f'Quote it: "{scalar}".')
    assert one_job(f"gpus: 1, time: 1h, env: {{V: '{scalar}'}}").jobs[0].env["V"] == scalar


def test_text_that_is_not_utf8_is_named(tmp_path):
    assert brief(plan_bytes(tmp_path, CLEAN.encode("latin-1"))) == [("file", 14)]


def test_all_faults_come_at_once_and_none_causes_another(plan_of):
    plan = plan_of("""
        gpuyard:clusters:
          good: {site: twcc, account: x}
          bad: {kind: lsf}
        gpuyard:jobs:
          a: {cluster: bad, image: /a.sif, run: x}
          b: {cluster: good, image: /a.sif, run: x, time: 60, memory: 4}
          c: {cluster: good, image: nope, run: x, gpus: 1, cpus: 5, time: 1h}
    """)
    assert brief(plan) == [("invalid-value", 4), *[("invalid-value", 7)] * 2, ("unknown-image", 8), ("cpus-per-gpu", 8)]


def test_a_merged_key_keeps_the_line_it_was_written_on(plan_of):
    plan = plan_of("""
        gpuyard:clusters: {c: {site: twcc, account: x}}
        gpuyard:jobs:
          a: &a
            {image: /a.sif, run: x, gpus: 2, time: 1h,
             cpus: 8}
          b: {<<: *a, gpus: 1}
    """)
    assert brief(plan) == [("cpus-per-gpu", 6)]


def test_a_profile_gives_defaults_and_its_faults_are_in_its_own_file(one_job, tmp_path):
    (tmp_path / "site.yaml").write_text("kind: slurm\nssh: login\nper_gpu: {cpus: 6, memory: 10GB}\n")
    request = one_job("gpus: 2", "site: site.yaml, per_gpu: {cpus: 3}").jobs[0].request
    assert (request.cpus, request.memory_mib) == (6, 20480)
    (tmp_path / "site.yaml").write_text("kind: slurm\nssh: login\nper_gpu: {memory: 10}\n")
    (found,) = one_job("gpus: 2", "site: site.yaml").findings
    assert (found.file, found.line) == ("site.yaml", 3)


def test_a_value_that_looks_as_if_it_expands_is_a_warning(one_job):
    plan = one_job("gpus: 1, time: 1h, env: {A: ~/lib, B: $HOME/x, C: '${HOME}/x', D: 5$}")
    assert [(found.severity, found.fix.split()[-1]) for found in plan.findings] == [
        ("warning", "${HOME}/lib"),
        ("warning", "${HOME}/x"),
    ]
