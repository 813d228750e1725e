"""What is filled in, and each rule at its boundary."""

import re

import pytest

TWCC = "site: twcc, account: x"
ANITI = "site: aniti"
EXACT = "kind: slurm, ssh: h, per_gpu: {cpus: 12, memory: 95GB, rule: exact}"
CHARGED = "kind: slurm, ssh: h, per_gpu: {cpus: 8, rule: charged}"
BY_CPU = "kind: slurm, ssh: h, assigns_memory: true, queues: {q: {memory_per_cpu: 4GB}}"
GADI, LUMI, PERLMUTTER, POLARIS = (
    f"site: {site}, account: project_1" for site in ("gadi", "lumi", "perlmutter", "polaris")
)
METACENTRUM = "site: metacentrum"
QUOTA = "kind: kubernetes, quota: {gpus: 4}"
PULLED = "image: 'example.org/trainer:1'"
OWN_RATIO = "kind: slurm, ssh: h, per_gpu: {cpus: 4}, queues: {fat: {per_gpu: {cpus: 16}}}"


@pytest.mark.parametrize(
    ("cluster", "keys", "expected"),
    [
        (TWCC, "gpus: 8, time: 30m", ("gtest", 32, 720 * 1024)),
        (TWCC, "gpus: 1, time: 31m", ("gp1d", 4, 90 * 1024)),
        (TWCC, "gpus: 2, cpus: 3, time: 4d", ("gp4d", 3, 180 * 1024)),
        (ANITI, "cpus: 8", ("CPU-Nodes", 8, None)),
        (ANITI, "gpus: 2, cpus: 4", ("GPU-Nodes", 4, 40960)),
        (OWN_RATIO, "gpus: 2", ("fat", 32, None)),
        ("kind: slurm, ssh: h, queues: {a: {max_time: 2d}, b: {max_time: 2h}}", "time: 1h", ("b", None, None)),
        ("kind: slurm, ssh: h, queues: {a: {node: {gpus: 4}}, b: {node: {gpus: 0}}}", "", ("b", None, None)),
        (f"{CHARGED}, queues: {{g: {{node: {{cpus: 56}}}}}}", "gpus: 8", ("g", 56, None)),
    ],
)
def test_what_is_filled_in(one_job, cluster, keys, expected):
    plan = one_job(keys, cluster)
    request = plan.jobs[0].request
    assert ((request.queue, request.cpus, request.memory_mib), plan.findings) == (expected, [])


BOUNDARIES = [
    (TWCC, "gpus: 1, time: 1h", "cpus", 4, 5, "cpus-per-gpu", "error"),
    (TWCC, "gpus: 1, time: 1h", "memory", "90GB", "91GB", "memory-per-gpu", "error"),
    (TWCC, "time: 1h", "gpus", 1, 0, "min-gpus", "error"),
    (TWCC, "time: 1h", "gpus", 8, 9, "node-size", "error"),
    (TWCC, "time: 1h", "gpus", "v100:1", "A100:1", "gpu-model", "error"),
    (TWCC, "time: 1h, gpus: 1", "gpu_memory", "32GB", "33GB", "gpu-memory", "error"),
    (TWCC, "gpus: 1", "time", "96h", "96h1s", "queue-time", "error"),
    (TWCC, "gpus: 1, queue: gtest", "time", "30m", "31m", "queue-time", "error"),
    (TWCC, "gpus: 8, time: 1h, launch: per-gpu", "cpus", 8, 4, "uneven-cpus", "error"),
    (TWCC, "nodes: 8, time: 1h", "gpus", 5, 6, "gpus-per-user", "warning"),
    (TWCC, "nodes: 8, time: 1h, submit: on-change", "gpus", 5, 6, "gpus-per-user", "error"),
    (TWCC, "gpus: 1, time: 1h", "array", 20, 21, "jobs-per-user", "warning"),
    (f"{TWCC}, budget: 116", "gpus: 1", "time", "2h", "121m", "budget", "warning"),
    (f"{TWCC}, budget: 116", "gpus: 1, submit: on-change", "time", "2h", "121m", "budget", "error"),
    (ANITI, "", "gpus", 3, 4, "node-size", "error"),
    (ANITI, "gpus: 1", "nodes", 3, 4, "queue-nodes", "error"),
    (ANITI, "queue: CPU-Nodes", "gpus", 0, 1, "node-size", "error"),
    (ANITI, "queue: GPU-Nodes", "gpus", 1, 0, "gpu-queue", "error"),
    (ANITI, "queue: CPU-Nodes", "memory", "368GB", "369GB", "node-size", "error"),
    (EXACT, "gpus: 2", "cpus", 24, 23, "cpus-per-gpu", "error"),
    (EXACT, "gpus: 2", "cpus", 24, 25, "cpus-per-gpu", "error"),
    (CHARGED, "gpus: 1", "cpus", 8, 9, "charged-ratio", "warning"),
    (OWN_RATIO, "gpus: 1", "cpus", 16, 17, "cpus-per-gpu", "error"),
    (BY_CPU, "cpus: 4", "memory", "16GB", "17GB", "memory-per-cpu", "error"),
    (GADI, "gpus: 1, time: 1h, queue: gpuvolta", "cpus", 12, 11, "cpus-per-gpu", "error"),
    (GADI, "gpus: 1, time: 1h, queue: dgxa100", "cpus", 16, 15, "cpus-per-gpu", "warning"),
    (GADI, "gpus: 1, time: 1h", "memory", "95.5GB", "96GB", "charged-ratio", "warning"),
    (GADI, "gpus: 4, nodes: 3, queue: gpuvolta", "time", "24h", "25h", "queue-time", "warning"),
    (LUMI, "time: 1h, queue: standard-g", "gpus", 8, 7, "whole-nodes", "warning"),
    (LUMI, "time: 1h, gpus: 1", "memory", "64GB", "65GB", "charged-ratio", "warning"),
    (LUMI, "time: 1h", "gpus", 1, 0, "gpu-queue", "warning"),
    (PERLMUTTER, f"{PULLED}, time: 1h, queue: shared", "gpus", 2, 3, "queue-gpus", "error"),
    (PERLMUTTER, f"{PULLED}, gpus: 4, queue: preempt", "time", "2h", "119m", "queue-time", "error"),
    (PERLMUTTER, f"{PULLED}, gpus: 4", "time", "48h", "49h", "queue-time", "warning"),
    (POLARIS, "gpus: 4, time: 1h, queue: prod", "nodes", 10, 9, "queue-nodes", "error"),
    (POLARIS, "gpus: 4, nodes: 24", "time", "3h", "181m", "queue-time", "error"),
    (POLARIS, "gpus: 4, nodes: 25", "time", "6h", "361m", "queue-time", "error"),
    (
        "site: jean-zay",
        "gpus: 1, cpus: 10, time: 1h, queue: gpu_p13",
        "memory",
        "39GB",
        "40GB",
        "memory-per-cpu",
        "warning",
    ),
    ("site: jean-zay", "gpus: 4, time: 30h, queue: gpu_p13-t4", "nodes", 4, 5, "queue-gpus", "warning"),
    ("site: jean-zay", "gpus: 1", "time", "100h", "101h", "queue-time", "error"),
    ("site: nautilus", PULLED, "gpus", 8, 9, "node-size", "error"),
    (QUOTA, f"{PULLED}, nodes: 2", "gpus", 2, 3, "quota", "warning"),
]


@pytest.mark.parametrize(("cluster", "keys", "key", "passes", "fails", "rule", "severity"), BOUNDARIES)
def test_a_rule_at_its_boundary_and_its_fix_passes(one_job, cluster, keys, key, passes, fails, rule, severity):
    def findings(value):
        return one_job(", ".join(filter(None, (keys, f"{key}: {value}"))), cluster).findings

    assert findings(passes) == []
    (found,) = findings(fails)
    assert (found.rule, found.line, found.severity) == (rule, 5, severity)
    assert findings(re.match(rf"Set `{key}: (\S+)`", found.fix)[1]) == []


TOKEN = "hf_" + "x" * 30
SWAPS = [
    (LUMI, "gpus: 1, time: 1h", "account: project_2", "account: '2'", "missing-account", "error"),
    (LUMI, "gpus: 1, time: 1h", "mounts: '/scratch/project_1:/s'", "mounts: '/scratch/:/s'", "site-lacks", "error"),
    (GADI, "gpus: 1, time: 1h", "", "array: 2", "site-lacks", "warning"),
    (POLARIS, "gpus: 4, time: 1h", "", "venv: timm", "site-lacks", "error"),
    ("site: jean-zay", "gpus: 1, time: 1h", "", PULLED, "site-lacks", "warning"),
    ("site: nautilus", PULLED, "run: sleep 5; train", "run: train; sleep 3600", "site-lacks", "error"),
    (POLARIS, "gpus: 4, time: 1h", "directives: {filesystems: home}", "directives: {filesystems: false}", "required-directive", "error"),
    (ANITI, "gpus: 1", "", "directives: {gres-flags: false}", "required-directive", "error"),
    (METACENTRUM, "gpus: 1, memory: 1GB", "directives: {gpu_cap: compute_60}", "directives: {gpu_cap: cuda60}", "site-trap", "error"),
    (METACENTRUM, "gpus: 1", "memory: 1GB", "", "missing-memory", "warning"),
    (TWCC, "gpus: 1", "time: 1h", "", "missing-time", "warning"),
    (TWCC, "gpus: 1", "queue: gp1d", "queue: gp1", "unknown-queue", "error"),
    (ANITI, "", "secrets: HF_TOKEN", f"env: {{HF_TOKEN: {TOKEN}}}", "token-in-env", "error"),
    (ANITI, "", "env: {MAX_TOKEN: 512, SSH_KEY: /keys/a}", "env: {DB_PASSWORD: hunter22}", "token-in-env", "warning"),
    (ANITI, "", "image: 'python:3.12'", "image: 'python:latest'", "moving-tag", "warning"),
    (ANITI, "", f"image: 'a/b@sha256:{'0' * 64}'", "image: a/b", "moving-tag", "warning"),
    # `directives` is no way round.
    (TWCC, "gpus: 1, time: 1h", "", "directives: {exclus: true}", "cpus-per-gpu", "error"),
    (LUMI, "gpus: 1, time: 1h", "", "directives: {exclusive: true}", "whole-nodes", "warning"),
    (PERLMUTTER, f"{PULLED}, gpus: 4, time: 1h", "queue: premium", "directives: {qo: premium}", "reserved-directive", "error"),
    (PERLMUTTER, f"{PULLED}, gpus: 4, time: 1h", "", "directives: {constr: cpu}", "required-directive", "error"),
    ("site: jean-zay", "gpus: 1, time: 1h", "queue: h100", "directives: {constraint: h100}", "required-directive", "warning"),
    (METACENTRUM, "gpus: 1, memory: 1GB", "", "directives: {select.GPU_CAP: CUDA60}", "site-trap", "error"),
]  # fmt: skip


@pytest.mark.parametrize(("cluster", "keys", "passes", "fails", "rule", "severity"), SWAPS)
def test_a_rule_and_what_passes_in_its_place(one_job, cluster, keys, passes, fails, rule, severity):
    def findings(more):
        return one_job(", ".join(filter(None, (keys, more))), cluster).findings

    assert findings(passes) == []
    (found,) = findings(fails)
    assert (found.rule, found.line, found.severity, TOKEN in str(found)) == (rule, 5, severity, False)


@pytest.mark.parametrize(
    ("keys", "cluster", "fixed_keys", "rule", "severity"),
    [
        ("gpus: 1", "site: nautilus", "gpus: 0", "site-lacks", "error"),
        ("gpus: 5", "quota: {gpus: 4}", "gpus: 4", "quota", "error"),
        ("cpus: 4.5", "quota: {cpus: 4}", "cpus: 4", "quota", "error"),
        ("memory: 17GB", "quota: {memory: 16GB}", "memory: 16GB", "quota", "error"),
        ("", "domain: example.edu", "public: false", "no-tls", "warning"),
    ],
)
def test_a_rule_of_notebooks(one_server, keys, cluster, fixed_keys, rule, severity):
    (found,) = one_server(keys, cluster).findings
    assert (found.rule, found.severity, f"`{fixed_keys}`" in found.fix) == (rule, severity, True)
    assert one_server(fixed_keys, cluster).findings == []


def test_totals_count_what_can_run_at_the_same_time(plan_of):
    plan = plan_of("""
        gpuyard:clusters: {c: {kind: kubernetes, quota: {gpus: 4}}}
        gpuyard:services:
          llm: {image: 'a/b:1', gpus: 1, replicas: 2}
        gpuyard:jobs:
          prepare: {image: 'a/b:1', gpus: 2, run: x}
          train: {image: 'a/b:1', gpus: 2, run: x, after: prepare}
          unrelated: {image: 'a/b:1', gpus: 1, run: x}
    """)
    assert [(found.line, found.rule, found.severity) for found in plan.findings] == [(8, "quota", "warning")]


def test_a_charged_ratio_says_what_it_costs(one_job):
    (found,) = one_job("gpus: 1, memory: 380GB, time: 5h, queue: gpuvolta", GADI).findings
    assert "charged as 3.98 GPUs: 716.23 SU instead of 180.00 SU." in found.message


@pytest.mark.parametrize(
    ("own", "cluster"), [(", waive: {cpus-per-gpu: ticket 12}", ""), ("", ", waive: {cpus-per-gpu: ticket 12}")]
)
def test_a_waiver_lets_it_pass_and_is_always_shown(one_job, own, cluster):
    (found,) = one_job(f"gpus: 1, time: 1h, cpus: 5{own}", TWCC + cluster).findings
    assert (found.rule, found.severity, found.message.endswith("Waived: ticket 12")) == (
        "cpus-per-gpu",
        "warning",
        True,
    )
    (idle,) = one_job(f"gpus: 1, time: 1h{own}", TWCC + cluster).findings
    assert (idle.rule, "ticket 12" in idle.message) == ("unused-waiver", True)


@pytest.mark.parametrize(
    ("cluster", "keys", "rule", "said"),
    [
        ("site: twcc", "gpus: 1, time: 1h", "missing-account", "Add `account:`"),
        (ANITI, "waive: {cpu-per-gpu: why}", "unknown-rule", "Did you mean `cpus-per-gpu`?"),
        (ANITI, "waive: {cpus-per-gpu: ''}", "invalid-value", "`waive.cpus-per-gpu`"),
        (TWCC, "gpus: 1, queue: gp1", "unknown-queue", "Did you mean `gp1d`?"),
        (TWCC, "gpus: 1, queue: gtest, time: 30h", "queue-time", "or `queue: gp2d`"),
        (TWCC, "gpus: 1", "missing-time", "stopped after 30m"),
        (CHARGED, "gpus: 1, cpus: 17", "charged-ratio", "charged as 3 GPUs"),
        (ANITI, "directives: {cpus-per-task: 9}", "reserved-directive", "Use the key `cpus`"),
        (ANITI, "directives: {--part: x}", "reserved-directive", "Use the key `queue`"),
        (ANITI, "directives: {gres: 'gpu:9'}", "reserved-directive", "Use the key `gpus`"),
        (ANITI, "directives: {c: 9}", "reserved-directive", "long name"),
        (ANITI, "directives: {mail-user: $EMAIL}", "invalid-value", "expands neither"),
        (ANITI, "launch: per-gpu", "invalid-value", "Add `gpus:`"),
        (ANITI, "cpus: 1.5", "invalid-value", "whole CPUs"),
        (ANITI, "mounts: ['/a,b:/c']", "invalid-value", "comma"),
        (ANITI, "mounts: ['dta:/c']", "unknown-volume", "Declare it"),
        (f"{ANITI}, namespace: x", "", "unsupported", "means nothing on a slurm cluster"),
        ("kind: slurm", "", "missing-key", "ssh: user@host"),
        ("kind: slurm, ssh: -oProxyCommand=x", "", "invalid-value", "not an SSH address"),
    ],
)
def test_other_findings(one_job, cluster, keys, rule, said):
    (found,) = one_job(keys, cluster).findings
    assert found.rule == rule
    assert said in str(found)
