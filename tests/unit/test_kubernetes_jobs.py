"""What the lab can't show of a job on Kubernetes: Kueue, evictions, limits, and the edges of a log."""

import os
import subprocess

import pytest
import yaml

from gpuyard.backends.kubernetes import pod_agent, run_manifests
from gpuyard.backends.kubernetes.logs import Position
from gpuyard.backends.kubernetes.run_state import runs_in
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.launch import Launch
from gpuyard.execution.run import TIME_LIMIT, failure_on
from gpuyard.offline import render_offline

QUEUE = "kueue.x-k8s.io/queue-name"

LAUNCH = Launch(Declaration("train", "stack", "x", {}))


@pytest.fixture
def rendered(one_server):
    def render(keys, cluster=""):
        plan = one_server(keys, cluster, "jobs", "train")
        assert plan.findings == []
        return {found["kind"]: found for found in yaml.safe_load_all(render_offline(plan)["c/train.yaml"])}

    return render


def pod_of(job):
    return job["spec"].get("jobTemplate", job)["spec"]["template"]["spec"]


def test_a_job_is_a_suspended_cron_job_with_a_headless_service(rendered):
    made = rendered("run: x, nodes: 2, time: 1h, secrets: [TOKEN]")
    assert list(made) == ["PersistentVolumeClaim", "Secret", "Service", "CronJob"]
    spec = made["CronJob"]["spec"]["jobTemplate"]["spec"]
    assert made["CronJob"]["spec"]["suspend"]
    assert (spec["completionMode"], spec["completions"], spec["backoffLimit"]) == ("Indexed", 2, 0)
    assert "activeDeadlineSeconds" not in spec
    assert made["Service"]["spec"]["clusterIP"] == "None"
    assert pod_of(made["CronJob"])["subdomain"] == made["Service"]["metadata"]["name"]
    assert made["Secret"]["stringData"] == {"TOKEN": "<secret>"}


def test_an_output_on_a_mount_needs_no_results_volume_and_args_get_each_points_folder(rendered):
    made = rendered("args: [x], time: 1h, array: 2, mounts: ['d:/d'], output: /d/out", "volumes: {d: {claim: d}}")
    assert list(made) == ["CronJob"]
    pods = [pod_of(job) for job in run_manifests.points(made["CronJob"], 3, False, LAUNCH, [])]
    assert [(pod["containers"][0]["workingDir"], pod["activeDeadlineSeconds"]) for pod in pods] == [
        ("/d/out/0", 3600),
        ("/d/out/1", 3600),
    ]
    assert "command" not in pods[0]["containers"][0]


def test_the_script_of_a_pod_is_valid_shell(rendered, tmp_path):
    (tmp_path / "src").mkdir()
    for keys in ("run: x", "run: x, nodes: 2, time: 1h, scratch: 1GB, code: src"):
        script = pod_of(rendered(keys)["CronJob"])["containers"][0]["command"][2].replace("$$", "$")
        done = subprocess.run(["sh", "-n"], input=script, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")


def test_the_profiles_queue_is_kueues_and_a_held_run_is_in_none(rendered):
    cron_job = rendered("run: x, nodes: 2, array: 2", "queues: {team: {}}")["CronJob"]
    assert not run_manifests.needs_gate(cron_job, has_live_parents=False)
    free, held = (run_manifests.points(cron_job, 1, held, LAUNCH, [])[0] for held in (False, True))
    assert (free["metadata"]["labels"][QUEUE], "suspend" in free["spec"]) == ("team", False)
    assert (held["metadata"]["labels"][QUEUE], held["spec"]["suspend"]) == (pod_agent.HELD, True)
    assert run_manifests.needs_gate(rendered("run: x, nodes: 2, array: 2")["CronJob"], has_live_parents=False)


@pytest.mark.parametrize(("kueue", "spec"), [({"kind": "APIGroup"}, {}), (None, {"suspend": False})])
def test_the_gate_leaves_the_start_to_kueue_where_there_is_one(monkeypatch, kueue, spec):
    patches = []
    monkeypatch.setattr(pod_agent, "ask", lambda path, patch=None: patches.append(patch) if patch else kueue)
    pod_agent.release(["train-run1"], "team", 1)
    assert patches == [{"metadata": {"labels": {QUEUE: "team"}}, "spec": spec}]


def test_a_gate_may_touch_its_own_run_only_and_has_no_gpu_or_secret(rendered):
    cron_job = rendered("run: x, gpus: 8, secrets: [TOKEN]", "helper_image: 'python:3-slim'")["CronJob"]
    (own,) = run_manifests.points(cron_job, 2, True, LAUNCH, [])
    own["metadata"] |= {"uid": "u", "namespace": "n"}
    _, role, _, gate = run_manifests.gate(cron_job, [own], {"prepare@1": ["prepare-run1"]}, False, "", None)
    assert [(rule["verbs"], rule["resourceNames"]) for rule in role["rules"]] == [
        (["get", "patch"], ["train-run2"]),
        (["get"], ["prepare-run1"]),
    ]
    (waiter,) = pod_of(gate)["containers"]
    assert (waiter["image"], set(waiter["resources"]["limits"])) == ("python:3-slim", {"cpu", "memory"})
    assert "TOKEN" not in str(waiter["env"])


def test_only_code_that_no_config_map_holds_needs_a_volume(rendered, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/zeros").write_bytes(bytes(1_500_000))
    assert "/gpuyard/pieces" not in str(
        pod_of(rendered("run: x, code: src")["CronJob"])["containers"][0]["volumeMounts"]
    )
    (tmp_path / "src/weights.pt").write_bytes(os.urandom(1_600_000))
    assert "/gpuyard/pieces" in str(pod_of(rendered("run: x, code: src")["CronJob"])["containers"][0]["volumeMounts"])


def test_one_workload_twice_in_a_namespace_is_refused(plan_of):
    (found,) = plan_of("""
        gpuyard:clusters: {a: {kind: kubernetes, namespace: x}, b: {kind: kubernetes, namespace: x}}
        gpuyard:jobs: {train: {cluster: [a, b], image: "python:3", run: x}}
    """).findings
    assert (found.rule, found.line) == ("same-namespace", 3)


def run_with(*statuses, failed=False):
    labels = {"gpuyard/workload": "train", "gpuyard/run": "1", "gpuyard/role": "node"}
    job = {
        "kind": "Job",
        "metadata": {"name": "train-run1", "uid": "j", "labels": labels, "creationTimestamp": "2026-01-02T03:04:05Z"},
        "spec": {"completions": 2},
        "status": {"conditions": [{"type": "Failed", "status": "True"}] * failed},
    }
    pods = [
        {
            "kind": "Pod",
            "metadata": {
                "uid": f"p{rank}",
                "ownerReferences": [{"uid": "j"}],
                "annotations": {"batch.kubernetes.io/job-completion-index": str(rank)},
            },
            "spec": {"nodeName": f"gpu{rank}"},
            "status": status,
        }
        for rank, status in enumerate(statuses)
    ]
    (run,) = (run.verdict() for run in runs_in([job, *pods]))
    return run.state, run.exit_code, run.reason


def exited(code, **more):
    return {"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"exitCode": code, **more}}}]}


@pytest.mark.parametrize(
    ("statuses", "code", "reason"),
    [
        ([exited(1, message="7 1 gpu1\n")], 7, failure_on(1, "gpu1", 7)),
        ([exited(137, reason="OOMKilled")], 137, failure_on(0, "gpu0", 137) + ": it ran out of memory"),
        ([exited(137) | {"reason": "DeadlineExceeded"}], None, TIME_LIMIT),
        (
            [exited(143) | {"reason": "Evicted", "message": "The node was low on disk. "}],
            None,
            "The node was low on disk.",
        ),
        ([], None, "its pod is gone: it was preempted, evicted or deleted"),
    ],
)
def test_a_failure_names_its_first_cause(statuses, code, reason):
    assert run_with(*statuses, failed=True) == ("failed", code, reason)


def test_a_run_is_queued_until_every_node_has_started():
    running, unschedulable = {"phase": "Running"}, {"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}
    no_image = {"state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}
    assert run_with(running, {"conditions": [unschedulable]}) == ("queued", None, "no node can take it: 0/3 nodes")
    assert run_with(running, {"containerStatuses": [no_image]})[2] == "its image can't be pulled: not found"
    assert run_with(running, running) == ("running", None, None)


def test_a_log_that_is_read_again_from_a_whole_second_repeats_and_loses_nothing():
    lines = [
        f"2030-01-01T00:00:0{time}Z {text}\n".encode()
        for time, text in [(1.5, "a"), (2.1, "b"), (2.1, "b"), (3.0, "c")]
    ]
    position = Position()
    assert [position.news(seen) for seen in (lines[:2], lines[1:2], lines[1:], lines[3:])] == [
        [b"a\n", b"b\n"],
        [],
        [b"b\n", b"c\n"],
        [],
    ]
