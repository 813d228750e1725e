"""What Podman hosts refuse offline, and the state of a run from its hosts' notes."""

import pytest

from gpuyard.backends.hosts.run_state import NodeNotes, decide
from gpuyard.execution.notes import Notes

OFFICE = "kind: podman, hosts: [{ssh: a, gpus: 2}, b]"


@pytest.mark.parametrize(
    ("keys", "rule", "said"),
    [
        ("image: /a.sif", "unsupported", "can't run a SIF"),
        ("gpus: 3", "host-gpus", "asks for 3 GPUs on a, which has 2."),
        ("nodes: 3", "queue-nodes", "Set `nodes: 2`"),
        ("hosts: c", "unknown-host", "Use one of: a, b."),
        ("gpus: 'A100:1'", "gpu-model", "name the `hosts`"),
        ("nodes: 2, array: 2", "unsupported", "can't span nodes"),
        ("venv: {path: ~/mine}", "unsupported", "was not made for this image"),
    ],
)
def test_refusals(one_job, keys, rule, said):
    (finding,) = one_job(keys if "image" in keys else f"image: 'python:3', {keys}", OFFICE).findings
    assert (finding.rule, finding.severity, finding.line) == (rule, "error", 5)
    assert said in str(finding)


def test_servers_must_fit_side_by_side_and_a_job_may_wait_for_them(plan_of):
    plan = plan_of(f"""
        gpuyard:clusters: {{c: {{{OFFICE}}}}}
        gpuyard:notebooks:
          one: {{image: 'python:3', gpus: 2}}
          two: {{image: 'python:3', gpus: 1}}
          elsewhere: {{image: 'python:3', gpus: 8, hosts: b}}
        gpuyard:jobs:
          train: {{image: 'python:3', gpus: 1, run: x}}
    """)
    assert sorted((found.line, found.rule, found.severity) for found in plan.findings) == [
        (5, "host-gpus", "error"),
        (5, "invalid-value", "error"),
        (8, "host-gpus", "warning"),
    ]


def node(host, live=False, **events):
    written = {"submitted": "a b", "launched": "1 1"} | events
    return NodeNotes(host, Notes("1", {event: (1000, words.split()) for event, words in written.items()}), live)


def ended(host, status, at=1, why=""):
    return node(host, started="", exit=f"{status} 1 {at} {why}", ended=str(status))


@pytest.mark.parametrize(
    ("nodes", "all_answered", "expected"),
    [
        ([node("a", True, reserved=""), node("b", True, waiting="for GPUs")], True, ("queued", None, "for GPUs")),
        ([ended("a", 0), node("b", True, started="")], True, ("running", None, "")),
        ([ended("a", 0), ended("b", 0)], True, ("succeeded", 0, "")),
        ([ended("a", 1, at=9), ended("b", 5, at=8)], True, ("failed", 5, "node 1 (b)")),
        ([ended("a", 143, why="peer"), ended("b", 5, at=8)], True, ("failed", 5, "node 1 (b)")),
        ([ended("a", 143, why="time"), ended("b", 143, why="peer")], True, ("failed", None, "time limit")),
        ([ended("a", 143, why="silent b:1"), node("b", started="")], True, ("failed", None, "on b is gone")),
        ([ended("a", 1, why="silent b:1"), ended("b", 1, why="peer")], True, ("failed", None, "can't reach b:1")),
        ([ended("a", 1, why="parent"), ended("b", 1, why="peer")], True, ("cancelled", None, "never ran")),
        ([ended("a", 143, why="peer")], False, ("unknown", None, "b gave no answer")),
    ],
)
def test_states(nodes, all_answered, expected):
    run = decide("train", nodes, all_answered)
    assert (run.state, run.exit_code, expected[2] in (run.reason or "")) == (*expected[:2], True)
