"""A group's rules, and the project's profile that binds every stack."""

import json
import re
from pathlib import Path

import pytest
import yaml

from gpuyard.offline import render_offline
from gpuyard.rules.holding import ceilings_of

KUBE = "kind: kubernetes, domain: a.localhost"
JOB = "image: 'nvcr.io/a:1', run: x"
SIDECAR = "{name: s, image: 'busybox:1', restartPolicy: Always, resources: {limits: {cpu: 1}}}"


def found_in(plan):
    return [(found.rule, found.severity) for found in plan.findings]


@pytest.mark.parametrize(
    ("rules", "section", "keys", "expected"),
    [
        ("allowed_registries: nvcr.io", "jobs", JOB, None),
        ("allowed_registries: docker.io/library/python", "jobs", "run: x", None),
        ("allowed_registries: nvcr.io", "jobs", "image: 'nvcr.io.example.org/a:1', run: x", "allowed-registry"),
        ("allowed_registries: nvcr.io", "jobs", f"{JOB}, pod: {{initContainers: [{SIDECAR}]}}", "allowed-registry"),
        ("required_keys: time", "jobs", JOB, "required-key"),
        ("required_keys: time, default_time: 1h", "jobs", JOB, None),
        ("required_keys: [time, idle_timeout]", "notebooks", "", "required-key"),
        ("required_keys: [time, idle_timeout], default_idle_timeout: 1h", "notebooks", "", None),
        ("required_keys: [time, idle_timeout]", "services", "run: x", None),
        ("forbidden: host_mounts", "jobs", f"{JOB}, mounts: '/data:/data'", "host-mount"),
        (
            "forbidden: host_mounts",
            "jobs",
            f"{JOB}, pod: {{volumes: [{{name: a, hostPath: {{path: /a}}}}]}}",
            "host-mount",
        ),
        (
            "forbidden: host_mounts",
            "jobs",
            f"{JOB}, pod: {{containers: [{{name: main, securityContext: {{privileged: True}}}}]}}",
            "host-mount",
        ),
        ("forbidden: unguarded_services", "services", "run: x, public: true", "unguarded-service"),
        ("forbidden: unguarded_services", "services", "run: x, public: true, token: true", None),
        ("without_gpus: {cpus: 4}", "jobs", f"{JOB}, cpus: 5", "without-gpus"),
        ("without_gpus: {cpus: 4}", "jobs", f"{JOB}, cpus: 5, gpus: 1", None),
        ("per_gpu: {cpus: 4}", "jobs", f"{JOB}, gpus: 1, pod: {{initContainers: [{SIDECAR}]}}", "cpus-per-gpu"),
        ("per_gpu: {cpus: 4}", "jobs", f"{JOB}, gpus: 1, cpus: 3, pod: {{initContainers: [{SIDECAR}]}}", None),
        (
            "per_gpu: {cpus: 4}",
            "jobs",
            f"{JOB}, gpus: 1, pod: {{containers: [{{name: main, resources: {{limits: {{cpu: 9}}}}}}]}}",
            "cpus-per-gpu",
        ),
        (
            "",
            "jobs",
            f"{JOB}, pod: {{containers: [{{name: main, resources: {{limits: {{cpu: lots}}}}}}]}}",
            "invalid-value",
        ),
        ("", "jobs", f"{JOB}, pod: {{containers: [{{name: s, image: 'a:1'}}]}}", "invalid-value"),
        ("", "jobs", f"{JOB}, pod: {{spec: {{}}}}", "invalid-value"),
        ("", "jobs", f"{JOB}, labels: {{gpuyard/stack: other}}", "invalid-value"),
        ("", "jobs", f"{JOB}, schedule: every night", "invalid-value"),
        ("", "jobs", f"{JOB}, schedule: '0 3 * * MON', array: 2", "unsupported"),
        ("", "services", "run: x, host: api.example.edu", "missing-key"),
    ],
)
def test_a_rule(one_server, rules, section, keys, expected):
    plan = one_server(keys, f"domain: a.localhost, {rules}", section)
    assert found_in(plan) == ([(expected, "error")] if expected else [])
    assert [found.line for found in plan.findings] == [5] * bool(expected)


@pytest.mark.parametrize(
    ("rules", "keys", "rule"),
    [
        ("budget: 50, charging: {unit: EUR, per_gpu_hour: 1}", "gpus: 1", "budget"),
        ("per_gpu: {cpus: 4}", "cpus: 200", "without-gpus"),
        ("", "mounts: '/:/host'", "host-mount"),
        ("per_gpu: {cpus: 0.1}", "gpus: 1, cpus: 1", "cpus-per-gpu"),
    ],
)
def test_what_the_first_release_let_through_warns(one_server, rules, keys, rule):
    assert found_in(one_server(f"{JOB}, {keys}", rules, "jobs")) == [(rule, "warning")]


def test_a_job_is_filled_in_with_a_fraction_of_a_cpu_and_the_default_time(one_server, one_job):
    request = one_server(f"{JOB}, gpus: 1", "per_gpu: {cpus: 0.1}, default_time: 2h", "jobs").jobs[0].request
    assert (request.cpus, request.time_s) == (0.1, 7200)
    plan = one_job("gpus: 1", "kind: slurm, ssh: a, per_gpu: {cpus: 0.1}, default_time: 2h")
    assert re.search(r"--cpus-per-task=1\n(.*\n)*#SBATCH --time=0?2:00:00", render_offline(plan)["c/train.sh"])


def test_a_guard_takes_its_part_of_the_ratio(one_server):
    plan = one_server("run: x, gpus: 1, token: true", "per_gpu: {cpus: 4, memory: 1GB}", "services")
    (pod,) = (
        o["spec"]["template"]["spec"]
        for o in yaml.safe_load_all(render_offline(plan)["c/lab.yaml"])
        if o["kind"] == "Deployment"
    )
    assert [each["resources"]["limits"] for each in (*pod["containers"], *pod["initContainers"])] == [
        {"cpu": "3800m", "memory": "960Mi", "nvidia.com/gpu": "1"},
        {"cpu": "200m", "memory": "64Mi"},
    ]


def test_entries_for_one_namespace_count_together(plan_of):
    plan = plan_of("""
        gpuyard:clusters:
          one: {kind: kubernetes, namespace: n, gpus_per_user: 1}
          two: {kind: kubernetes, namespace: n}
          far: {kind: kubernetes, namespace: m}
        gpuyard:notebooks:
          a: {cluster: one, image: "a:1", gpus: 1}
          b: {cluster: two, image: "a:1", gpus: 1}
          c: {cluster: far, image: "a:1", gpus: 1}
    """)
    assert [(found.rule, found.severity, found.line) for found in plan.findings] == [("gpus-per-user", "warning", 8)]
    assert [len(ceilings_of(entry.spec)) for entry in plan.stack.clusters.values()] == [1, 1, 0]


@pytest.fixture
def bound(one_server, tmp_path):
    def plan(keys, cluster="", written="group.yaml"):
        (tmp_path / "group.yaml").write_text(
            "kind: kubernetes\ngpus_per_user: 1\nper_gpu: {cpus: 2}\ndefault_idle_timeout: 1h\n"
        )
        Path("Pulumi.yaml").write_text(json.dumps({"name": "a", "config": {"gpuyard:profile": written}}))
        return one_server(keys, cluster)

    return plan


def test_the_projects_profile_fills_in_and_can_be_neither_raised_nor_waived(bound):
    (notebook,) = bound("gpus: 1", written={"value": ["group.yaml", "twcc"]}).servers
    assert (notebook.request.cpus, notebook.spec.idle_timeout) == (2, 3600)
    plan = bound("gpus: 2, waive: {gpus-per-user: I need it}", "gpus_per_user: 8")
    assert {("overridden-limit", "warning"), ("gpus-per-user", "error")} <= set(found_in(plan))
    assert "`gpus_per_user: 1 -> 8`" in plan.findings[0].message
    assert min(each.most for each in ceilings_of(plan.servers[0].cluster.spec, ["gpus-per-user"])) == 1
    assert found_in(bound("gpus: 1, cpus: 3")) == [("cpus-per-gpu", "error")]


@pytest.mark.parametrize(
    ("written", "rule"), [("absent.yaml", "unknown-site"), ({"value": ["twcc", "lumi"]}, "invalid-value")]
)
def test_a_profile_that_cannot_be_read_is_an_error_in_the_projects_file(bound, written, rule):
    assert [(found.rule, found.file) for found in bound("", written=written).findings] == [(rule, "Pulumi.yaml")]
