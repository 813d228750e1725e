"""Ratios and queues: what is filled in, and each rule at its boundary."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuyard import rules, sites
from gpuyard.findings import Origin
from gpuyard.plan.model import Request
from gpuyard.plan.requests import complete
from gpuyard.rules.cost import Cost, cost_of

TWCC = "site: twcc, account: x"
ANITI = "site: aniti"
EXACT = "kind: slurm, ssh: h, per_gpu: {cpus: 12, memory: 95GB, rule: exact}"
CHARGED = "kind: slurm, ssh: h, per_gpu: {cpus: 8, rule: charged}"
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


@pytest.mark.parametrize(
    ("cluster", "keys", "key", "passes", "fails", "rule"),
    [
        (TWCC, "gpus: 1, time: 1h", "cpus", 4, 5, "cpus-per-gpu"),
        (TWCC, "gpus: 1, time: 1h", "memory", "90GB", "91GB", "memory-per-gpu"),
        (TWCC, "time: 1h", "gpus", 1, 0, "min-gpus"),
        (TWCC, "time: 1h", "gpus", 8, 9, "node-size"),
        (TWCC, "time: 1h", "gpus", "v100:1", "A100:1", "gpu-model"),
        (TWCC, "gpus: 1", "time", "96h", "96h1s", "queue-time"),
        (TWCC, "gpus: 1, queue: gtest", "time", "30m", "31m", "queue-time"),
        (TWCC, "gpus: 8, time: 1h, launch: per-gpu", "cpus", 8, 4, "uneven-cpus"),
        (ANITI, "", "gpus", 3, 4, "node-size"),
        (ANITI, "gpus: 1", "nodes", 3, 4, "queue-nodes"),
        (ANITI, "queue: CPU-Nodes", "gpus", 0, 1, "node-size"),
        (ANITI, "queue: CPU-Nodes", "memory", "368GB", "369GB", "node-size"),
        (EXACT, "gpus: 2", "cpus", 24, 23, "cpus-per-gpu"),
        (EXACT, "gpus: 2", "cpus", 24, 25, "cpus-per-gpu"),
        (CHARGED, "gpus: 1", "cpus", 8, 9, "charged-ratio"),
        (OWN_RATIO, "gpus: 1", "cpus", 16, 17, "cpus-per-gpu"),
    ],
)
def test_a_rule_at_its_boundary_and_its_fix_passes(one_job, cluster, keys, key, passes, fails, rule):
    def findings(value):
        return one_job(", ".join(filter(None, (keys, f"{key}: {value}"))), cluster).findings

    assert findings(passes) == []
    (found,) = findings(fails)
    assert (found.rule, found.line, found.severity) == (rule, 5, "warning" if rule == "charged-ratio" else "error")
    assert findings(re.match(rf"Set `{key}: (\S+)`", found.fix)[1]) == []


@pytest.mark.parametrize(
    ("cluster", "keys", "rule", "said"),
    [
        ("site: twcc", "gpus: 1, time: 1h", "missing-account", "Add `account:`"),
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


@settings(derandomize=True, database=None)
@given(gpus=st.integers(1, 8), nodes=st.integers(1, 5), time_s=st.integers(1, 96 * 3600))
def test_whatever_is_filled_in_on_twcc_passes(gpus, nodes, time_s):
    limits = sites.read_cluster("c", {"site": "twcc"}, Origin(), None).spec
    request = complete(Request("job", nodes, gpus, time_s=time_s, account="x"), limits)
    assert rules.check_request(request, limits) == []
    assert request.queue != "express"


def test_cost_matches_twccs_own_example(one_job):
    assert cost_of(one_job("nodes: 3, gpus: 6, time: 1h").jobs[0]) == Cost(1044, "NTD")
    assert cost_of(one_job("gpus: 1, time: 1h", ANITI).jobs[0]) is None
