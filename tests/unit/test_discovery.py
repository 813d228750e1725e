"""Profiles from recorded answers. Each is judged by what a job gets from it as its `site`."""

import json
import re
from pathlib import Path

import pytest
import yaml

from gpuyard.backends.batch import discovery as login_node
from gpuyard.backends.hosts import discovery as podman
from gpuyard.backends.kubernetes import discovery as kubernetes
from gpuyard.discovery.answers import Answer
from gpuyard.discovery.draft import ProfileDraft
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import scheduler_of
from gpuyard.schedulers.pbs import discovery as pbs
from gpuyard.schedulers.slurm import discovery as slurm
from gpuyard.schedulers.slurm.text import gpus_by_type

RECORDED = Path(__file__).with_name("recorded")
PARTITION, NODE = (RECORDED / "slurm-lab.txt").read_text().splitlines()
PBS = {row["case"]: row for row in map(json.loads, (RECORDED / "pbs-site.jsonl").read_text().splitlines())}


@pytest.fixture
def site(tmp_path, one_job):
    class Site:
        def __init__(self, draft):
            self.text = draft.text()
            self.keys = yaml.safe_load(self.text)
            assert max(map(len, self.text.splitlines())) <= 80
            (tmp_path / "site.yaml").write_text(self.text)

        def plan(self, keys):
            image = "" if self.keys["kind"] in ("slurm", "pbs") else "image: 'python:3.12', "
            return one_job(image + keys, "site: site.yaml")

        def findings(self, keys):
            return [
                (finding.severity, finding.rule)
                for finding in self.plan(keys).findings
                if finding.rule != "missing-cpus"
            ]

        def asks(self, keys):
            plan = self.plan(keys)
            assert self.findings(keys) == []
            return " ".join(scheduler_of(self.keys["kind"]).directives(plan.jobs[0], "/d", "tag"))

    return Site


def batch_draft(kind, module, answers):
    answers = {name: Answer(a) if isinstance(a, str) else a for name, a in answers.items()}
    told = dict.fromkeys([*login_node.QUESTIONS, *module.QUESTIONS], Answer(status=1))
    told |= {"user": Answer("alice"), "groups": Answer("alice vision")} | answers
    draft = ProfileDraft({"kind": kind, "ssh": "login"})
    login_node.read(told, draft)
    module.read(told, draft)
    return draft


def changed(line, **fields):
    """A recorded line of scontrol's, with other values."""
    for key, value in fields.items():
        line, count = re.subn(rf"(?<!\S){key}=\S*", f"{key}={value}", line)
        line += "" if count else f" {key}={value}"
    return line


def partition(name, **fields):
    return changed(PARTITION, PartitionName=name, **fields)


def of_slurm(partitions=({},), nodes=({},), **answers):
    """Partitions p0, p1 and so on. A node is in all of them, unless it says otherwise."""
    names = [f"p{number}" for number in range(len(partitions))]
    listed = {
        "partitions": "\n".join(partition(name, **own) for name, own in zip(names, partitions, strict=True)),
        "nodes": "\n".join(
            changed(NODE, **{"NodeName": f"n{n}", "Partitions": ",".join(names)} | own) for n, own in enumerate(nodes)
        ),
    }
    return batch_draft("slurm", slurm, listed | answers)


@pytest.mark.parametrize(
    ("gres", "gpus"),
    [
        ("(null)", {}),
        ("gpu:4", {"": 4}),
        ("gpu:4(S:0-1)", {"": 4}),
        ("gpu:2080:4", {"2080": 4}),
        ("gpu:a100:2(S:0,1),gpu:a100:2(S:2),shard:a100:16,gpumem:no_consume:40G", {"a100": 4}),
        ("gpu:a100_1g.5gb:7,gpu:v100:0", {"a100_1g.5gb": 7}),
    ],
)
def test_gres(gres, gpus):
    assert gpus_by_type(gres) == gpus


def test_the_default_partition_is_tried_first_and_then_the_shortest(site):
    times = [{"MaxTime": "UNLIMITED"}, {"MaxTime": "2-12:00:00"}, {}, {"MaxTime": "04:00:00", "Default": "YES"}]
    found = site(of_slurm(times, config="DefMemPerCPU            = 4096"))
    assert list(found.keys["queues"]) == ["p3", "p2", "p1", "p0"]
    asked = found.asks("gpus: 'V100:2', cpus: 4, time: 10m")
    assert {"--partition=p3", "--gres=gpu:v100:2", "--mem=16G"} <= set(asked.split())
    assert "--partition=p1" in found.asks("gpus: 1, time: 60h")
    assert "--partition=p0" in found.asks("gpus: 1, time: 61h")
    assert found.findings("gpus: 9, time: 1h") == [("error", "node-size")]


def test_a_gpu_without_cpus_warns_where_slurm_gives_it_none(site):
    (finding,) = site(of_slurm()).plan("gpus: 1, time: 5m").findings
    assert (finding.severity, "`cpus: 4` and `memory: 90GB`" in finding.fix) == ("warning", True)


def test_a_mixed_partition_is_judged_by_the_nodes_that_a_job_would_get(site):
    nodes = [{"Gres": "gpu:A100_80GB:4(S:0,1)", "MemSpecLimit": 20480}, {}, {"Gres": "(null)", "CPUEfctv": 128}]
    found = site(of_slurm(nodes=nodes))
    assert found.keys["queues"]["p0-A100_80GB"]["node"]["memory"] == "700GB"
    assert {"--partition=p0", "--gres=gpu:A100_80GB:4"} <= set(found.asks("gpus: 'A100:4', time: 5m").split())
    assert "--gres=gpu:v100:8" in found.asks("gpus: 8, time: 5m")
    assert "--gres=gpu:8" in found.asks("gpus: 8, queue: p0, time: 5m")
    assert "--gres" not in found.asks("cpus: 100, time: 5m")
    assert found.findings("gpus: 'A100:8', time: 5m") == [("error", "node-size")]
    assert found.findings("queue: p0, time: 5m") == [("warning", "gpu-queue")]


def test_a_model_that_is_only_guessed_warns(site):
    by_feature = site(of_slurm(nodes=[{"Gres": "gpu:4", "AvailableFeatures": f"ib,{m}"} for m in ("t4", "a40")]))
    assert {"--constraint=a40", "--gres=gpu:1"} <= set(by_feature.asks("gpus: 'A40:1', time: 5m").split())
    assert by_feature.findings("gpus: 'H100:1', time: 5m") == [("warning", "gpu-model")]
    own_word = site(of_slurm(nodes=[{"Gres": "gpu:1e5:2"}]))
    assert "--gres=gpu:1e5:1" in own_word.asks("gpus: 1, time: 5m")
    assert own_word.findings("gpus: 'V100:1', time: 5m") == [("warning", "gpu-model")]
    assert site(of_slurm()).findings("gpus: 'H100:1', time: 5m") == [("error", "gpu-model")]


@pytest.mark.parametrize(
    "fields",
    [
        {"State": "DRAIN"},
        {"AllowAccounts": "physics"},
        {"DenyAccounts": "lab"},
        {"AllowGroups": "staff"},
        {"RootOnly": "YES"},
        {"ReqResv": "YES"},
    ],
)
def test_a_partition_that_would_not_run_the_job_is_not_chosen(site, fields):
    found = site(of_slurm([{"Default": "YES", **fields}, {"AllowGroups": "vision"}], accounts="lab"))
    assert "--partition=p1" in found.asks("gpus: 1, time: 5m")
    assert "Never chosen for you" in found.text


def test_limits_of_a_partition_and_its_qos(site):
    fields = {"QoS": "gpu", "MinNodes": 2, "OverSubscribe": "EXCLUSIVE", "DefMemPerCPU": 1000, "MaxCPUsPerNode": 30}
    fields["JobDefaults"] = "DefCpuPerGPU=3,DefMemPerGPU=8192"
    qos = "normal||||\ngpu|00:20:00|gres/gpu=12,node=3|gres/gpu=16|5"
    found = site(of_slurm([fields], [{}] * 4, qos=qos, config="DefMemPerCPU = 4096"))
    assert found.keys["queues"]["p0"] == {
        **{"max_time": "20m", "min_nodes": 2, "max_nodes": 3, "max_gpus": 12, "max_jobs": 5, "gpus_per_user": 16},
        **{"whole_nodes_from": 1, "memory_per_cpu": "1000MB", "per_gpu": {"cpus": 3, "memory": "8GB"}},
        "node": {"gpus": 8, "gpu_model": "v100", "cpus": 30, "memory": "720GB"},
    }
    assert ("warning", "cpus-per-gpu") in found.findings("nodes: 2, gpus: 1, cpus: 4, time: 5m")


def test_an_account_is_needed_only_without_a_default(site):
    told = {"config": "AccountingStorageEnforce = associations,limits", "accounts": "lab\nmst\nlab"}
    assert site(of_slurm(**told, default_account="")).findings("gpus: 1, time: 5m") == [("error", "missing-account")]
    found = site(of_slurm(**told, default_account="lab"))
    assert found.findings("gpus: 1, time: 5m") == []
    assert "lab (the default), mst" in re.sub(r"\n# +", " ", found.text)


def test_hidden_or_odd_slurm_nodes(site):
    hidden = site(of_slurm(nodes=[]))
    assert hidden.keys["queues"] == {"p0": {"max_time": "30m", "max_nodes": 2}}
    assert "#   queues.*.node: Slurm doesn't show" in hidden.text
    assert "#   modules: The login node has no Apptainer" in hidden.text
    node = {"RealMemory": 1, "Arch": "aarch64", "Gres": "gpu:mi250:8", "Reason": "was Gres=gpu:1"}
    odd = site(of_slurm(nodes=[node], module="tools/apptainer"))
    assert [odd.keys[key] for key in ("platform", "gpu_flag", "modules")] == [
        "linux/arm64",
        "rocm",
        ["tools/apptainer"],
    ]
    assert "--mem" not in odd.asks("gpus: 8, memory: 8GB, time: 5m")


def test_a_silent_scheduler_gives_no_profile():
    silent = Answer("", 1, "slurm_load_partitions: Unable to contact slurm controller (connect failure)")
    with pytest.raises(GpuyardError, match="Unable to contact"):
        batch_draft("slurm", slurm, {"partitions": silent})
    with pytest.raises(GpuyardError, match="cannot connect to server"):
        of_pbs(queues=recorded("server-down-queues"))


def recorded(case, edit=None):
    row = PBS[case]
    if edit is None:
        return Answer(row["stdout"], row["exit"], row["stderr"])
    edit(data := json.loads(row["stdout"]))
    return Answer(json.dumps(data))


def of_pbs(**answers):
    usual = {"queues": recorded("queues"), "server": recorded("server"), "nodes": recorded("nodes-busy")}
    return batch_draft("pbs", pbs, usual | answers)


@pytest.mark.parametrize("nodes", ["nodes-busy", "nodes-offline-and-down"])
def test_pbs_queues_and_nodes(site, nodes):
    found = site(of_pbs(nodes=recorded(nodes)))
    asked = found.asks("gpus: 2, cpus: 8, gpu_memory: 40GB, scratch: 10GB, time: 48h")
    assert "-q gpu -l select=1:ncpus=8:ngpus=2:gpu_mem=40gb:scratch_local=10gb" in asked
    # `cpu` refuses a job that names it.
    assert "-q" not in found.asks("cpus: 16, memory: 256GB, time: 720h").split()
    assert "-q default" in found.asks("queue: default, time: 1h")
    assert found.findings("gpus: 1, time: 49h") == [("error", "queue-time")]
    assert found.findings("gpus: 3, time: 1h") == [("error", "node-size")]
    assert found.keys["unconfirmed"] == ["pbs", "scratch"]


def test_pbs_without_its_nodes(site):
    found = site(of_pbs(nodes=recorded("server-down-pbsnodes")))
    assert found.keys["queues"]["gpu"] == {"max_time": "48h", "max_gpus": 8}
    assert "-q gpu" in found.asks("gpus: 1, time: 1h")
    assert "#   queues.*.node: pbsnodes shows you no nodes" in found.text


def test_pbs_nodes_of_one_queue_and_hosts_of_several_vnodes(site):
    def divide(data):
        nodes = data["nodes"]
        nodes["node2"]["queue"] = "gpu"
        nodes["node2"]["resources_available"]["gpu_model"] = "A40"
        nodes["node2[1]"] = {"queue": "gpu", "resources_available": {"host": "node2", "ncpus": 16, "ngpus": 2}}

    queues = recorded("queues", lambda data: data["Queue"]["gpu"].update(hasnodes="True"))
    found = site(of_pbs(nodes=recorded("nodes-busy", divide), queues=queues)).keys["queues"]
    assert found["gpu"]["node"] == {
        "gpus": 4,
        "gpu_model": "A40",
        "gpu_memory": "46068MB",
        "cpus": 32,
        "memory": "256GB",
    }
    assert found["cpu"]["node"] == {"gpus": 0, "cpus": 16, "memory": "128GB"}


@pytest.mark.parametrize(
    ("fields", "automatic"),
    [
        ({"enabled": "False"}, False),
        ({"acl_user_enable": "True", "acl_users": "bob"}, False),
        ({"acl_user_enable": "True", "acl_users": "bob,alice@*"}, True),
        ({"acl_group_enable": "True", "acl_groups": "staff"}, False),
        ({"acl_group_enable": "True", "acl_groups": "vision"}, True),
    ],
)
def test_a_closed_pbs_queue_is_not_chosen(site, fields, automatic):
    found = site(of_pbs(queues=recorded("queues", lambda data: data["Queue"]["gpu"].update(fields))))
    assert found.keys["queues"]["gpu"].get("automatic", True) is automatic


def of_kubernetes(**seen):
    draft = ProfileDraft({"kind": "kubernetes"})
    kubernetes.read(dict.fromkeys([*kubernetes._OWN, *kubernetes._SHARED]) | seen, draft)
    return draft


def gpu_node(product, gpus, driver, *taints):
    labels = {"nvidia.com/gpu.product": product, "nvidia.com/cuda.driver-version.full": driver}
    return {
        "metadata": {"labels": labels},
        "spec": {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]},
        "status": {"allocatable": {"cpu": "63500m", "memory": "268435456Ki", "nvidia.com/gpu": str(gpus)}},
    }


def test_kubernetes_nodes_and_classes(site):
    nodes = [gpu_node("Tesla-T4", 2, "550.54.15", "nvidia.com/gpu"), gpu_node("NVIDIA-A40", 4, "535.10", "physics")]
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    classes = [
        {"metadata": {"name": "block", "annotations": default}, "provisioner": "rbd.csi.ceph.com"},
        {"metadata": {"name": "files"}, "provisioner": "cephfs.csi.ceph.com"},
    ]
    quotas = [{"hard": {"limits.cpu": "8", "cpu": "16"}}, {"hard": {"cpu": "1"}, "scopes": ["Terminating"]}]
    gateways = {kubernetes._GATEWAYS: [{"metadata": {"name": "web", "namespace": "edge"}}]}
    found = site(
        of_kubernetes(nodes=nodes, storageclasses=classes, resourcequotas=[{"spec": q} for q in quotas], **gateways)
    )
    assert found.keys | {"gpu_types": None} == {
        **{"kind": "kubernetes", "quota": {"cpus": 8}, "node": {"gpus": 4, "cpus": 63, "memory": "256GB"}},
        **{"gpu_models": ["NVIDIA-A40", "Tesla-T4"], "gpu_types": None, "driver": "535.10", "storage_class": "block"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "results": {"storage_class": "files"},
        "ingress": {"gateway": {"name": "web", "namespace": "edge"}},
        "unconfirmed": ["results", "ingress"],
    }
    assert "tainted physics" in found.text
    assert found.findings("gpus: 'T4:1'") == []
    assert set(found.findings("gpus: 'H100:1'")) == {("error", "gpu-model")}


def test_kubernetes_is_guessed_from_what_the_namespace_holds(site):
    ingress = {"spec": {"ingressClassName": "nginx", "rules": [{"host": "app.gpu.example.edu"}]}}
    claim = {"spec": {"storageClassName": "nfs", "accessModes": ["ReadWriteMany"]}, "status": {"phase": "Bound"}}
    quota = {"spec": {"hard": {"requests.amd.com/gpu": "3"}}}
    keys = site(of_kubernetes(ingresses=[ingress], persistentvolumeclaims=[claim], resourcequotas=[quota])).keys
    assert (keys["gpu_resource"], keys["quota"]) == ("amd.com/gpu", {"gpus": 3})
    guessed = {key: keys[key] for key in keys["unconfirmed"]}
    assert list(guessed.values()) == ["nfs", {"storage_class": "nfs"}, {"class": "nginx"}, "gpu.example.edu"]


def of_podman(**hosts):
    draft, usual = ProfileDraft({"kind": "podman", "hosts": list(hosts)}), {"cpus": "16", "memory_kib": "67108864"}
    blank = dict.fromkeys(podman.QUESTIONS, "")
    podman.read({name: {k: Answer(v) for k, v in (blank | usual | own).items()} for name, own in hosts.items()}, draft)
    return draft


def cdi(kind, *names):
    return "\x1f" + json.dumps({"kind": kind, "devices": [{"name": name} for name in names]})


def test_podman_hosts(site):
    one = {"gpus": "NVIDIA RTX A6000, 49140, 550.54.15\n" * 2, "cdi": cdi("nvidia.com/gpu", "0", "1", "GPU-5c1", "all")}
    alone = site(of_podman(one=one))
    assert alone.keys["node"] == {
        "gpus": 2,
        "gpu_model": "RTX A6000",
        "gpu_memory": "49140MB",
        "cpus": 16,
        "memory": "64GB",
    }
    assert (alone.findings("gpus: 2"), "nvidia-ctk" in alone.text) == ([], False)
    both = site(of_podman(one=one, two={"gpus": "NVIDIA GB10, [N/A], 535.10"}))
    assert (both.keys["gpu_models"], both.keys["driver"]) == (["GB10", "RTX A6000"], "535.10")
    assert "nvidia-ctk" in both.text


def test_a_podman_host_without_nvidia_smi(site):
    loaded = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 01:15:15 UTC 2023"
    found = site(of_podman(one={"cdi": "\x1f{broken" + cdi("nvidia.com/gpu", "0"), "driver": loaded}))
    assert (found.keys["node"]["gpus"], found.keys["driver"]) == (1, "535.104.05")
    assert "#   node.gpu_model: nvidia-smi doesn't answer on one" in found.text
    assert site(of_podman(one={"cdi": cdi("amd.com/gpu", "0")})).keys["gpu_resource"] == "amd.com/gpu"
