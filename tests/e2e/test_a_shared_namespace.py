"""A group in one namespace: limits that hold, rules that the cluster enforces, and who holds what."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuyard.offline import checked_plan
from gpuyard.spec.project import find_stack
from tests.support.every_kind import on_every_kind, push_python
from tests.support.lab import BASE_IMAGE, admin, eventually, run, ssh

LAB = {"lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}}
SMALL = {"cpus": 0.1, "memory": "128MB"}


def spans(namespace):
    """When each pod of a run had its GPUs."""
    pods = namespace.get("pods", "-l", "gpuyard/role=node")["items"]
    ends = [pod["status"]["containerStatuses"][0]["state"]["terminated"] for pod in pods]
    return sorted((end["startedAt"], end["finishedAt"]) for end in ends)


def test_points_and_runs_take_turns_across_entries_and_beside_a_service(project, kube, namespace):
    work = {"image": push_python(namespace.name), "gpus": 1, **SMALL}
    project.declare(
        registries=LAB,
        clusters={"one": kube | {"gpus_per_user": 1}, "other": kube},
        services={"web": work | {"cluster": "one", "gpus": 0, "run": "exec python3 -m http.server 80", "port": 80}},
        jobs={
            "points": work | {"cluster": "one", "array": 2, "run": "sleep 3; true", "submit": "on-change"},
            "single": work | {"cluster": "other", "run": "sleep 3; true"},
            "large": work | {"cluster": "other", "gpus": 2, "run": "true"},
        },
    )
    project.up()
    with ThreadPoolExecutor() as pool:
        list(pool.map(project.submit, ["single"] * 2))
    eventually(
        lambda: any("`gpus_per_user` is 1, and it comes after" in (run["reason"] or "") for run in project.runs())
    )
    assert "too large ever to start, since `gpus_per_user` is 1" in project.gpuyard("submit", "large", check=False).said
    eventually(lambda: [run["state"] for run in project.runs("--all", "points", "single")] == ["succeeded"] * 3, 180)
    held = spans(namespace)
    assert (len(held), all(first[1] <= second[0] for first, second in itertools.pairwise(held))) == (4, True), held

    project.config["services"]["web"]["gpus"] = 1
    project.config["jobs"]["points"]["submit"] = "manual"
    project.save()
    project.up()
    waiting = project.gpuyard("run", "single", "--detach", "--set=run=sleep 300; true").stdout.strip()
    eventually(lambda: "it comes after web" in (project.runs("single")[-1]["reason"] or ""))
    project.gpuyard("stop", "web")
    project.run_once("single", "running")
    assert (
        "can't start now: `gpus_per_user` is 1, and it comes after single"
        in project.gpuyard("start", "web", check=False).said
    )
    assert f"single@{waiting} is still running, with 1 GPU" in " ".join(project.destroy().said.split())
    project.gpuyard("cancel", "single")
    project.gpuyard("clean")
    assert namespace.names("secrets") == []


def pod(gpus, cpus, memory, **more):
    amounts = {"nvidia.com/gpu": gpus, "cpu": cpus, "memory": f"{memory}Mi"}
    return {"containers": [{"name": "a", "image": "nvcr.io/a/b:1", "resources": {"limits": amounts}}], **more}


def applied(namespace, name, spec, kind="Pod"):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": spec}
    body = {"apiVersion": "v1", "spec": spec}
    if kind == "Deployment":
        body = {"apiVersion": "apps/v1", "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template}}
    manifest = json.dumps(body | {"kind": kind, "metadata": {"name": name}})
    return run("kubectl", "-n", namespace.name, "apply", "--dry-run=server", "-f-", input=manifest, check=False).stderr


@pytest.mark.parametrize(
    "ratio",
    [
        {"cpus": 4, "memory": "8GB"},
        pytest.param({"cpus": 0.5, "memory": "8GB", "rule": "exact"}, marks=pytest.mark.slow),
    ],
    ids=["cap", "exact"],
)
def test_the_api_server_and_check_agree(project, kube, namespace, ratio, monkeypatch):
    admin("-n", namespace.name, "delete", "quota", "gpus")
    rules = {
        "per_gpu": ratio,
        "without_gpus": {"cpus": 4, "memory": "8GB"},
        "forbidden": "host_mounts",
        "allowed_registries": ["nvcr.io", "docker.io/library/python"],
    }
    monkeypatch.chdir(project.folder)
    grid = {f"j{n}": each for n, each in enumerate(itertools.product((0, 1, 2), (0.5, 1, 4, 4.001, 8), (8192, 8193)))}
    keys = {
        name: {"gpus": g, "cpus": c, "memory": f"{m}MB", "image": "nvcr.io/a/b:1", "run": "true"}
        for name, (g, c, m) in grid.items()
    }
    project.declare(clusters={"c": kube | rules}, jobs=keys)
    findings = checked_plan(find_stack("dev")).findings

    project.env["KUBECONFIG"] = project.env["LAB_ADMIN_KUBECONFIG"]
    project.declare(clusters={"c": kube | rules | {"enforce": True, "quota": {"gpus": 3}}}, jobs={})
    project.up()
    try:
        said = eventually(lambda: applied(namespace, "a", pod(1, 9, 1), "Deployment"))
        assert re.search(
            r"\[cpus-per-gpu\] It asks for 9 CPUs with 1 GPU\(s\), but the site \w+ (at most 4|exactly 0.5) CPUs", said
        ), said
        for name, request in grid.items():
            ours = {found.rule for found in findings if f"`{name}`" in found.message}
            theirs = set(re.findall(r"\[([a-z-]+)\]", said := applied(namespace, name, pod(*request))))
            assert (bool(said), theirs <= ours, bool(theirs)) == (bool(ours), True, bool(ours)), (request, ours, said)
        fine = pod(1, ratio["cpus"], 1)
        sidecar = {
            "name": "b",
            "image": "python:3",
            "restartPolicy": "Always",
            "resources": {"limits": {"cpu": 1, "memory": "1Mi"}},
        }
        no_limit = {
            "containers": [{"name": "a", "image": "nvcr.io/a:1", "resources": {"limits": {"nvidia.com/gpu": 1}}}]
        }
        refused = {
            "[cpus-per-gpu] It asks": fine | {"initContainers": [sidecar]},
            "no `cpu` limit": no_limit,
            "[host-mount]": fine | {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]},
            "[allowed-registry]": {"containers": [{"name": "a", "image": "python-evil"}]},
            "exceeded quota: gpuyard": pod(4, ratio["cpus"] * 4, 1),
        }
        assert [words for words, spec in refused.items() if words not in applied(namespace, "a", spec)] == []
        assert applied(namespace, "a", {"containers": [{"name": "a", "image": "python:3"}]}) == ""
        assert project.preview().steps == []
    finally:
        project.destroy()
    eventually(lambda: applied(namespace, "a", pod(1, 9, 1)) == "")


def test_preview_leaves_a_working_pod_alone_and_a_renamed_stack_is_told_what_to_do(project, kube, namespace):
    notebook = {"image": BASE_IMAGE, "gpus": 1, "cpus": 0.2, "memory": "512MB", "storage": "1GB"}
    project.declare(registries=LAB, clusters={"c": kube}, notebooks={"lab": notebook})
    project.up()
    first = namespace.pod("lab")["metadata"]["uid"]
    for change, words in (
        ({"gpus": 3}, "needs 3 requests.nvidia.com/gpu, but the namespace's quota is 2"),
        ({"priority_class": "absent"}, "no PriorityClass with name absent"),
    ):
        project.declare(notebooks={"lab": notebook | change})
        assert words in " ".join(project.up(fails=True).said.split())
    project.declare(clusters={"c": kube | {"storage_class": "other"}}, notebooks={"lab": notebook | {"gpus": 2}})
    assert "The volume `lab` stays in its class" in project.preview().said

    # A default that the namespace asks for later reaches the pod only with its owner's change.
    project.declare(clusters={"c": kube}, notebooks={"lab": notebook})
    admin("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    assert project.up().steps == []
    (row,) = json.loads(project.gpuyard("top", "--json").stdout)["workloads"]
    assert (row["owner"], row["name"], row["gpus"], 0 <= row["idle_s"] <= row["age_s"]) == (
        "gpuyard.dev",
        "lab",
        1,
        True,
    )

    project.pulumi("stack", "rename", "better")
    project.stack = "better"
    advice = "add `gpuyard:renamed_from: dev`"
    assert (
        advice in project.gpuyard("status").stderr,
        project.preview(fails=True).said.partition("Diagnostics:")[2].count("[not-ours]"),
    ) == (
        True,
        1,
    )
    project.declare(renamed_from="dev")
    assert (project.up().steps, project.runs()[0]["state"]) == ([], "running")
    assert namespace.pod("lab")["metadata"]["uid"] == first

    project.declare(notebooks={"lab": notebook | {"gpus": 2}})
    project.up()
    assert project.gpuyard("exec", "lab", "--", "sh", "-c", "id -u; touch a ~/b").stdout == "1000\n"
    assert project.preview().steps == []


def test_top_lists_everyone_on_every_kind(tmp_path):
    with on_every_kind(tmp_path, {"hold": {"gpus": 1, "run": "sleep 200; true"}}, {}) as project:
        project.config["clusters"]["kubernetes"]["charging"] = {"unit": "EUR", "per_gpu_hour": 3600}
        project.save()
        theirs = pod(2, "10m", 16) | {"nodeSelector": {"no": "node"}}
        manifest = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "theirs", "labels": {"owner": "bob"}},
            "spec": theirs,
        }
        project.namespace.kubectl("create", "-f-", input=json.dumps(manifest))
        by_hand = ssh(f"sbatch --parsable -J 'a|b' --gres=gpu:2 --hold -D {project.dir}/slurm --wrap true").strip()
        ids = {kind: project.submit("hold", "--cluster", kind) for kind in project.config["clusters"]}
        try:

            def listed():
                rows = json.loads(project.gpuyard("top", "--json").stdout)["workloads"]
                rows = {(row["cluster"], row["name"]): row for row in rows}
                own = [rows[kind, f"hold@{run_id.partition('.')[0]}"] for kind, run_id in ids.items()]
                return all(row["state"] == "running" for row in own) and (rows, own)

            rows, own = eventually(listed, 200)
            stack = f"{project.owner}/gpuyard/dev"
            assert [(row["owner"], row["gpus"]) for row in own] == [
                ("alice", 1),
                ("alice", 1),
                (stack, 1),
                (stack.replace("/", "."), 1),
            ]
            assert own[-1]["cost"] == {"amount": own[-1]["age_s"], "unit": "EUR"}
            others = [rows["kubernetes", "theirs"], rows["slurm", f"a|b@{by_hand}"]]
            assert [(row["owner"], row["state"], row["gpus"]) for row in others] == [
                ("bob", "queued", 2),
                ("alice", "queued", 2),
            ]
            assert re.search(r"(?m)^bob +theirs +kubernetes +queued +2", project.gpuyard("top").stdout)
        finally:
            for kind in ids:
                project.gpuyard("cancel", "hold", "--cluster", kind, check=False)
