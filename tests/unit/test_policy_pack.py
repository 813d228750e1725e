"""The pack's judgement, on inputs as the SDK hands them over."""

import json
from pathlib import Path

import pulumi
import pytest
from pulumi_policy.proxy import UNKNOWN_STRING_VALUE as UNKNOWN
from pulumi_policy.proxy import unknown_checking_proxy

from gpuyard.policy import sites
from gpuyard.policy.inputs import Resource, plain
from gpuyard.policy.judge import Judge
from gpuyard.resources import declare_stack
from tests.support.mocked import Resources

GPU = "nvidia.com/gpu"
KUBE = {"kind": "kubernetes", "per_gpu": {"cpus": 4, "memory": "3GB"}}
KINDS = ["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "ReplicationController", "Job", "CronJob", "Pod"]
TOKEN = "hf_" + "a" * 30


def box(size=None, **keys):
    return {"name": "c", "image": "x:1.0", "resources": {"limits": size or {}}} | keys


def sidecar(size):
    return box(size, restartPolicy="Always")


def made(kind, *containers, name="it", pod=None, metadata=None, **spec):
    pod = {"containers": list(containers)} | (pod or {})
    body = pod if kind == "Pod" else {"template": {"spec": pod}} | spec
    if kind == "CronJob":
        body = {"suspend": body.pop("suspend", False), "jobTemplate": {"spec": body}}
    group = "batch" if "Job" in kind else "core" if kind in ("Pod", "ReplicationController") else "apps"
    return Resource(f"kubernetes:{group}/v1:{kind}", name, {"metadata": metadata or {}, "spec": body})


def rules_in(verdicts):
    return sorted({(found.text.partition("]")[0].removeprefix("["), found.severity) for found in verdicts})


def errors(*rules):
    return [(rule, "error") for rule in rules]


@pytest.fixture
def judged(tmp_path, monkeypatch):
    """All verdicts on these resources, in a stack with these clusters, with `site` as the pack's config."""
    (tmp_path / "Pulumi.yaml").write_text("name: gpuyard\n")
    (tmp_path / "policies").mkdir()

    def judge(*resources, clusters=None, **config):
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path / "policies")
            patch.setattr(pulumi.runtime, "get_config", {"gpuyard:clusters": json.dumps(clusters or {})}.get)
            sites._declared.cache_clear()
            pack, verdicts = Judge(), []
            pack.config = config
            for each in resources:
                props = plain(unknown_checking_proxy(json.loads(json.dumps(each.props), parse_int=float)))
                verdicts += pack.of_resource(
                    each.type + each.name, Resource(each.type, each.name, props, each.provider)
                )
            return verdicts + pack.of_stack()

    yield judge
    sites._declared.cache_clear()


@pytest.fixture
def declared(tmp_path, monkeypatch):
    """The resources that gpuyard declares for a stack of one cluster."""
    monkeypatch.chdir(tmp_path)

    def declare(cluster, **sections):
        config = {f"gpuyard:{key}": value for key, value in ({"clusters": {"c": cluster}} | sections).items()}
        Path("Pulumi.dev.yaml").write_text(json.dumps({"config": config}, indent=1))

        class Recording(Resources):
            def new_resource(self, args):
                inputs = json.loads(json.dumps(args.inputs, default=str))
                provider = {"kind": self.inputs.get(("gpuyard", "c"), {}).get("kind", "podman")}
                seen.append(Resource(args.typ, args.name, inputs, provider))
                return super().new_resource(args)

        def program():
            pulumi.runtime.set_all_config({key: json.dumps(value) for key, value in config.items()})
            declare_stack()

        seen = []
        Recording().run(program)
        return seen

    return declare


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_that_makes_pods_is_judged(judged, kind):
    assert judged(made(kind, box({GPU: 1, "cpu": "4000m"})), site=KUBE) == []
    (found,) = judged(made(kind, box({GPU: 1, "cpu": 4}), box({"cpu": "500m"})), site=KUBE)
    assert found.text.startswith("[cpus-per-gpu] it asks for 4.5 CPUs with 1 GPU")
    assert found.text.endswith("fix: Give its containers `cpu: 4` in all.")


@pytest.mark.parametrize(
    ("containers", "starters", "broken"),
    [
        ([box({GPU: 1, "memory": "1.5Gi"}), box({"memory": "1536Mi"})], [], []),
        ([box({GPU: 1, "memory": "1.5Gi"}), box({"memory": "1537Mi"})], [], ["memory-per-gpu"]),
        ([box({GPU: 1, "memory": "3.2G"})], [], []),
        ([box({GPU: 1, "memory": "3.3e9"})], [], ["memory-per-gpu"]),
        ([box(resources={"requests": {"cpu": "4001m"}, "limits": {GPU: "1"}})], [], ["cpus-per-gpu"]),
        ([box({GPU: 1, "cpu": 4})], [box({"cpu": 4})], []),
        ([box({GPU: 1, "cpu": 1})], [box({"cpu": 5})], ["cpus-per-gpu"]),
        ([box({GPU: 1, "cpu": 4})], [sidecar({"cpu": "100m"})], ["cpus-per-gpu"]),
        ([box({GPU: 1})], [sidecar({"cpu": 1}), box({"cpu": 4})], ["cpus-per-gpu"]),
        ([box({GPU: 1})], [box({"cpu": 4}), sidecar({"cpu": 1})], []),
        ([box({GPU: 1, "cpu": 8}), box({"nvidia.com/a40": 1})], [], []),
        ([box({GPU: 1, "cpu": 5}, image=UNKNOWN, env=UNKNOWN, args=[UNKNOWN])], [], ["cpus-per-gpu"]),
        ([box({GPU: 1, "cpu": UNKNOWN, "memory": "4Gi"})], [], ["memory-per-gpu"]),
        ([box(env=[{"name": "A", "value": UNKNOWN}])], [box(env=[{"name": "B", "value": TOKEN}])], ["token-in-env"]),
    ],
)
def test_containers_add_up_as_the_scheduler_counts_them(judged, containers, starters, broken):
    verdicts = judged(made("Deployment", *containers, pod={"initContainers": starters}), clusters={"c": KUBE})
    assert rules_in(found for found in verdicts if found.severity == "error") == errors(*broken)
    assert TOKEN not in str(verdicts)


@pytest.mark.parametrize(
    ("resource", "is_gpu"),
    [
        *((name, True) for name in (GPU, "nvidia.com/rtxa6000", "nvidia.com/mig-1g.5gb", "amd.com/gpu")),
        *((name, True) for name in ("gpu.intel.com/i915", "example.org/card")),
        *((name, False) for name in ("nvidia.com/gpumem", "nvidia.com/hostdev", "rdma/hca", "hugepages-2Mi")),
    ],
)
def test_every_name_of_a_gpu_counts(judged, resource, is_gpu):
    site = {"site": "nautilus", "gpu_resource": "example.org/card"}
    assert rules_in(judged(made("Deployment", box({resource: 1})), site=site)) == errors("site-lacks") * is_gpu


def margin(name, asked, limit):
    return box(resources={"requests": {name: asked}, "limits": {name: limit}})


@pytest.mark.parametrize(
    ("kind", "allowed", "refused", "rule"),
    [
        ("Pod", box({GPU: 2}), box({GPU: 3}), "bare-pod"),
        ("Pod", box({"cpu": 16}), box({"cpu": "16001m"}), "bare-pod"),
        ("Pod", box({"memory": "32Gi"}, command=["sleep", "infinity"]), box({"memory": "33Gi"}), "bare-pod"),
        ("Job", box({GPU: 8}), box({GPU: 9}), "node-size"),
        ("Job", margin("cpu", "500m", "600m"), margin("cpu", "500m", "601m"), "limit-margin"),
        ("Pod", margin("memory", "5Gi", "6Gi"), margin("memory", "5G", "6Gi"), "limit-margin"),
        ("Job", margin("ephemeral-storage", "1G", "1G"), margin("ephemeral-storage", "0", "1G"), "limit-margin"),
        ("StatefulSet", box({"cpu": 1}), box({GPU: 1}), "site-lacks"),
        ("Job", box(args=["sh", "-c", "sleep 5; train"]), box(args=["sh", "-c", "train; sleep 5", "x"]), "site-lacks"),
        ("CronJob", box(command=["train"]), box(command=["sleep"], args=["3600"]), "site-lacks"),
    ],
)
def test_nautilus_at_its_boundaries(judged, kind, allowed, refused, rule):
    assert judged(made(kind, allowed), site="nautilus") == []
    assert rules_in(judged(made(kind, refused), site="nautilus")) == errors(rule)


def test_images_are_judged_by_their_tags_and_against_the_driver(judged):
    site, new = {"kind": "kubernetes", "driver": "470.57"}, "nvidia/cuda:12.4.1-base-ubuntu22.04"
    assert rules_in(judged(made("Pod", box(), box(image="busybox")), site=site)) == [("moving-tag", "warning")]
    assert judged(made("Pod", box({GPU: 1}), box(image=new)), site=site) == []
    assert "driver" in judged(made("Pod", box(), box({GPU: 1}, image=new)), site=site)[0].text


@pytest.mark.parametrize(
    "resource",
    [
        made("Pod", box({GPU: UNKNOWN})),
        made("Job", UNKNOWN),
        made("Deployment", box({GPU: 1}), replicas=UNKNOWN),
        Resource("kubernetes:batch/v1:CronJob", "it", {"metadata": UNKNOWN, "spec": UNKNOWN}),
    ],
)
def test_an_unknown_size_is_said_and_is_not_taken_for_none(judged, resource):
    (found,) = judged(resource, site=KUBE | {"min_gpus": 1})
    assert (found.severity, "not all known" in found.text) == ("warning", True)


@pytest.mark.parametrize(
    ("kind", "spec", "severity"),
    [
        ("Deployment", {"replicas": 2}, None),
        ("Deployment", {"replicas": 3}, "error"),
        ("StatefulSet", {"replicas": 3}, "error"),
        ("Job", {"parallelism": 3}, "error"),
        ("Job", {"parallelism": 3, "completions": 2}, None),
        ("Job", {"completions": 9}, None),
        ("Job", {"parallelism": 3, "suspend": True}, "warning"),
        ("CronJob", {"parallelism": 3}, "error"),
        ("CronJob", {"parallelism": 3, "suspend": True}, "warning"),
    ],
)
@pytest.mark.parametrize(
    ("rule", "limit"), [("quota", {"quota": {"gpus": 5}}), ("gpus-per-user", {"gpus_per_user": 5})]
)
def test_totals_count_replicas_and_parallelism(judged, kind, spec, severity, rule, limit):
    both = (made("Pod", box({GPU: 1}), name="first"), made(kind, box({GPU: 2}), **spec))
    assert rules_in(judged(*both, site=KUBE | limit)) == [(rule, severity)] * bool(severity)


@pytest.mark.parametrize(
    ("keys", "cost"),
    [
        ({"activeDeadlineSeconds": 7200, "parallelism": 2}, 4),
        ({"pod": {"activeDeadlineSeconds": 3600}}, 7),
        ({"pod": {"activeDeadlineSeconds": 3600}, "backoffLimit": 0, "completions": 3}, 3),
    ],
)
def test_a_budget_counts_every_turn_of_a_job(judged, keys, cost):
    job, site = made("Job", box({GPU: 1}), **keys), KUBE | {"charging": {"unit": "SU", "per_gpu_hour": 1}}
    assert judged(job, site=site | {"budget": cost}) == []
    assert rules_in(judged(job, site=site | {"budget": cost - 0.1})) == errors("budget")


def test_a_plain_object_gets_the_clusters_that_may_be_in_its_namespace(judged):
    clusters = {"c": KUBE | {"namespace": "ours"}, "lax": {"kind": "kubernetes", "namespace": "theirs"}}

    def count(**metadata):
        return len(judged(made("Pod", box({GPU: 1, "cpu": 5}), metadata=metadata), clusters=clusters))

    assert [count(namespace="ours"), count(namespace="theirs"), count(), count(namespace=UNKNOWN)] == [1, 0, 1, 1]
    assert count(namespace="ours", labels={"gpuyard/cluster": "lax"}) == 1


GREEDY = {"image": "python:3.12", "gpus": 1, "cpus": 5, "run": "train"}
REACHED = {
    "kubernetes": {"namespace": "n"},
    "slurm": {"ssh": "h"},
    "pbs": {"ssh": "h"},
    "podman": {"hosts": ["a", "b"]},
}


@pytest.mark.parametrize("on_the_cluster", [False, True])
@pytest.mark.parametrize("kind", REACHED)
def test_a_waiver_holds_for_the_stacks_cluster_and_not_for_the_packs(judged, declared, kind, on_the_cluster):
    site, waiver = {"kind": kind, "per_gpu": {"cpus": 4}}, {"waive": {"cpus-per-gpu": "ticket 12"}}
    cluster = site | REACHED[kind] | (waiver if on_the_cluster else {})
    one_script = {"hosts": "a"} if kind == "podman" else {}
    resources = declared(cluster, jobs={"train": GREEDY | one_script | ({} if on_the_cluster else waiver)})
    (advice,) = judged(*resources, clusters={"c": cluster})
    assert (advice.severity, "Waived: ticket 12" in advice.text) == ("warning", True)
    refusal, _ = judged(*resources, clusters={"c": cluster}, site=site)
    assert (refusal.severity, "can't waive" in refusal.text) == ("error", True)


@pytest.mark.parametrize(("submit", "severity"), [("manual", "warning"), ("on-change", "error")])
@pytest.mark.parametrize("kind", REACHED)
def test_totals_of_gpuyards_jobs_know_what_up_starts_and_what_waits(judged, declared, kind, submit, severity):
    job = GREEDY | {"nodes": 2, "submit": submit}
    resources = declared({"kind": kind} | REACHED[kind], jobs={"first": job, "second": job | {"after": "first"}})
    assert judged(*resources, site={"kind": kind, "gpus_per_user": 2}) == []
    assert rules_in(judged(*resources, site={"kind": kind, "gpus_per_user": 1})) == [("gpus-per-user", severity)]


def test_gpuyards_own_pods_are_read_like_any_others(judged, declared):
    cluster, tame = {"kind": "kubernetes", "namespace": "n"}, {"image": "python:3.12", "run": "train"}
    jobs = {"fine": tame | {"gpus": 8, "nodes": 2, "scratch": "1GB", "time": "1h"}, "idle": tame | {"run": "sleep 9"}}
    services = {"llm": tame | {"gpus": 1}, "web": tame | {"image": "nginx:latest"}}
    verdicts = judged(*declared(cluster, jobs=jobs, services=services), site="nautilus")
    assert sorted(" ".join(found.text.split()[:2]) for found in verdicts) == [
        "[moving-tag] web@c",
        "[site-lacks] idle@c",
        "[site-lacks] llm@c",
    ]


@pytest.mark.parametrize(
    ("site", "cluster", "keys", "broken"),
    [
        ("twcc", {"site": "twcc"}, {}, []),
        ("twcc", {"site": "twcc", "unconfirmed": "per_gpu"}, {"cpus": 5}, ["cpus-per-gpu"]),
        ("twcc", {"kind": "slurm", "directives": {"exclusive": True}}, {}, ["cpus-per-gpu"]),
        ("twcc", {"kind": "slurm", "queues": {"gp1d": {"name": "gtest"}}}, {}, ["queue-time"]),
        ("twcc", {"kind": "slurm", "queues": {"mine": {"name": "gp1d"}}}, {}, []),
        ("twcc", {"kind": "slurm"}, {"queue": "secret"}, ["unknown-queue"]),
        ("perlmutter", {"site": "perlmutter"}, {"gpus": 4, "gpu_memory": "80GB"}, []),
        ("perlmutter", {"kind": "slurm"}, {"gpus": 4, "queue": "regular"}, ["required-directive"]),
    ],
)
def test_a_script_is_judged_by_what_the_scheduler_is_told(judged, declared, site, cluster, keys, broken):
    job = {"image": "python:3.12", "gpus": 1, "time": "1h", "run": "train"} | keys
    resources = declared(cluster | {"ssh": "h", "account": "x"}, jobs={"train": job})
    assert rules_in(judged(*resources, site={"site": site, "unconfirmed": []})) == errors(*broken)


def script(content="", provider="slurm", **props):
    keys = {"path": "jobs/it.sh", "content": content, "request": {"kind": "job", "gpus": 1, "cpus": 5, "account": "x"}}
    return Resource("gpuyard:storage:File", "it", keys | props, {"kind": provider})


def test_a_profile_holds_only_for_its_kind_of_cluster(judged):
    pod = made("Deployment", box({GPU: 1, "cpu": 5}), name="pod")
    for site, other in (("twcc", pod), ("nautilus", script()), ("twcc", script(provider="pbs"))):
        (found,) = judged(other, site=site)
        assert (found.severity, "has no such profile" in found.text) == ("warning", True)
    both = judged(pod, script(), site=["twcc", KUBE])
    assert [found.text.split()[:2] for found in both] == [["[cpus-per-gpu]", "pod"], ["[cpus-per-gpu]", "it"]]
    assert rules_in(judged(script("#SBATCH --nodes=1", provider="podman"), site="twcc")) == errors("cpus-per-gpu")


@pytest.mark.parametrize("line", [f"export KEY={TOKEN}", f"    --env 'KEY={TOKEN}'"])
def test_a_token_in_a_script_is_found(judged, line):
    (found,) = judged(script(f'export HF_TOKEN="$(cat key)"\n{line}'), site={"kind": "slurm"})
    assert found.text.startswith("[token-in-env] it has a token in KEY")


def test_labels_and_annotations_change_nothing_under_the_packs_profile(judged):
    metadata = {
        "labels": {"gpuyard/cluster": "c", "app.kubernetes.io/managed-by": "gpuyard"},
        "ownerReferences": [{"kind": "Job", "name": "x"}],
        "annotations": {
            "gpuyard/waive": json.dumps({"bare-pod": "mine"}),
            "gpuyard/asked": json.dumps({"gpus": 1, "image": "python:3.12", "cuda": "11.0"}),
        },
    }
    container, site = (
        box({GPU: 3}, image="nvidia/cuda:12.4.1-base-ubuntu22.04"),
        {"site": "nautilus", "driver": "470.57"},
    )
    honest = rules_in(judged(made("Pod", container), site=site))
    assert len(honest) == 2
    assert rules_in(judged(made("Pod", container, metadata=metadata), site=site)) == honest


def test_the_packs_profile_is_never_a_file_of_the_project(judged, tmp_path):
    pod = made("Pod", box({GPU: 3}))
    for name in ("nautilus", "ours.yaml"):
        (tmp_path / name).write_text("kind: kubernetes\n")
    assert "no site profile `ours.yaml`" in judged(pod, site="ours.yaml")[0].text
    (tmp_path / "policies/ours.yaml").write_text("kind: kubernetes\nbare_pod: {gpus: 2}\n")
    for site in ("nautilus", "ours.yaml", str(tmp_path / "policies/ours.yaml")):
        assert rules_in(judged(pod, site=site)) == errors("bare-pod")


@pytest.mark.parametrize(
    ("resource", "site"),
    [
        (made("Pod", box({"cpu": "lots"})), KUBE),
        (made("Pod", box(), metadata={"annotations": {"gpuyard/waive": "all"}}), KUBE),
        (made("Pod", box()), {"kind": "kubernetes", "per_gpus": {}}),
        (made("Pod", box()), []),
        (script(request=None), "twcc"),
        (script(request={"kind": "job", "gpus": "many"}), "twcc"),
    ],
)
def test_what_cannot_be_read_is_refused(judged, resource, site):
    (found,) = judged(resource, site=site)
    assert (found.severity, found.text.startswith("The rules can't be applied to it")) == ("error", True)


def test_the_projects_profile_holds_in_the_pack_for_what_is_written_by_hand(judged, tmp_path):
    rules = {
        "allowed_registries": "nvcr.io",
        "required_keys": "time",
        "forbidden": ["host_mounts", "unguarded_services"],
    }
    profile = {"value": [{"kind": "kubernetes", "without_gpus": {"cpus": 1}, **rules}]}
    (tmp_path / "Pulumi.yaml").write_text(json.dumps({"name": "gpuyard", "config": {"gpuyard:profile": profile}}))
    job = made("Job", box({"cpu": 2}), pod={"volumes": [{"name": "a", "hostPath": {"path": "/a"}}]})
    assert rules_in(judged(job)) == errors("allowed-registry", "host-mount", "required-key", "without-gpus")
    route = Resource(
        "kubernetes:networking.k8s.io/v1:Ingress", "in", {"spec": {"defaultBackend": {"service": {"name": "web"}}}}
    )
    for env, expected in (([], ["unguarded-service"]), ([{"name": "GPUYARD_TOKEN"}], [])):
        server = made("Deployment", box(image="nvcr.io/a:1", env=env), metadata={"name": "web"})
        assert rules_in(judged(route, server)) == errors(*expected)
