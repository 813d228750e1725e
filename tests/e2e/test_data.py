"""Declared data on every kind of cluster. The tests share one stack, and run in order."""

import json
import os
import re
import shlex
import shutil

import pytest
import yaml

from tests.support.downloads import serving, tarred, zipped
from tests.support.every_kind import KINDS, on_every_kind
from tests.support.hosts import small_disk
from tests.support.lab import BASE_IMAGE, REPOSITORY, eventually, ssh
from tests.support.podman_hosts import HOSTS, IMAGE, own_corner

READ = """import json, os, pathlib
def read(name, file):
    return pathlib.Path(os.environ[f"DATA_{name}"], file).read_text()
try:
    open(os.environ["DATA_SCANS"] + "/new", "w")
except OSError:
    cache = pathlib.Path(os.environ["HF_HUB_CACHE"], "models--lab--net")
    by_name = (cache / "snapshots" / (cache / "refs/main").read_text() / "config.json").read_text()
    print(read("RATINGS", "ml/ratings.csv"), read("SCANS", "a.txt"), read("NET", "config.json"), by_name)
"""
SECRET = "s1gned-0f-url"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    files = {"src/read.py": READ, "scans/a.txt": "first", "scans/b.txt": "b", ".gitignore": "scans/\n"}
    with serving() as site, on_every_kind(tmp_path_factory.mktemp("data"), {}, files) as project:
        project.site, project.commit = site, site.publish("lab/net", {"config.json": b"one"})
        site.files |= {"/ml.zip": zipped({"ml/ratings.csv": b"5,4"}), "/set.tgz": tarred(("in/x", b"staged"))}
        project.env |= {"HF_ENDPOINT": site.url, "SIGNATURE": SECRET}
        del project.env["GPUYARD_NO_PREFLIGHT"]
        project.config["clusters"]["kubernetes"] |= {"volumes": {"shared": {"size": "1GB"}}, "data_dir": "shared/sets"}
        project.config["clusters"]["here"] = {"kind": "local", "dir": str(project.folder.parent / "here")}
        data = {
            "ratings": {"url": site.url + "/ml.zip?sig=${SIGNATURE}", "unpack": True},
            "scans": {"path": "scans"},
            "net": {"huggingface": "lab/net"},
            "packed": {"url": f"{site.url}/set.tgz", "unpack": True, "stage": "node"},
        }
        job = {"cluster": KINDS, "image": "python", "memory": "256MB", "time": "5m", "code": "src"}
        read = job | {"data": ["ratings", "scans", "net"], "run": "python3 read.py"}
        where = 'echo "$(cat "$DATA_PACKED/in/x") $NODE_RANK"'
        staged = job | {"data": "packed", "scratch": "100MB", "nodes": 2, "run": where}
        plain = read | {"cluster": ["slurm", "here"], "image": None}
        project.declare(data=data, jobs={"read": read, "staged": staged, "plain": plain})
        project.first_preview = project.preview().said
        project.up()
        yield project


def on_login(stack, name):
    return ssh(f"echo {stack.dir}/slurm/data/{name}-*").strip()


def states(stack, *options):
    rows = json.loads(stack.gpuyard("data", "--json", *options, check=False).stdout)["data"]
    return {(row["name"], row["on"]): row["state"] for row in rows if row["state"] != "whole"}


def test_preview_shows_what_would_travel_and_a_second_up_changes_nothing(stack):
    assert "From scans, 2 files of 6 bytes would travel." in stack.first_preview
    assert re.search(r"From lab/net, 1 file of 3 bytes", stack.first_preview)
    assert (stack.up().steps, SECRET in stack.stored_text() + stack.first_preview) == ([], False)


@pytest.mark.parametrize(("job", "cluster"), [*(("read", kind) for kind in KINDS), ("plain", "slurm")])
def test_a_job_sees_it_read_only_and_its_record_names_the_versions(stack, job, cluster):
    assert stack.gpuyard("run", job, "--cluster", cluster).stdout == "5,4 first one one\n"
    data = json.loads(stack.gpuyard("show", job, "--cluster", cluster, "--json").stdout)["data"]
    assert (data["net"], data["ratings"]["source"]) == (
        {"source": "lab/net", "version": stack.commit},
        f"{stack.site.url}/ml.zip",
    )
    assert [len(data[name]["version"]) for name in ("ratings", "scans")] == [64, 64]


def test_on_this_machine(stack):
    done = stack.gpuyard("run", "plain", "--cluster=here", '--set=run=cat "$DATA_SCANS/a.txt" "$DATA_NET/config.json"')
    assert done.stdout == "firstone"


@pytest.mark.parametrize("cluster", KINDS)
def test_it_is_staged_on_each_node(stack, cluster):
    lines = stack.gpuyard("run", "staged", "--cluster", cluster).stdout
    assert sorted(re.findall(r"staged (\d)", lines)) == ["0", "1"]
    if cluster == "slurm":
        assert ssh(f"ls {on_login(stack, 'set.tgz')}/files") == "set.tgz\n"
    if cluster == "kubernetes":
        pod = stack.namespace.get("cronjob", f"{stack.owner}-staged")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        (mount,) = (
            each for each in pod["containers"][0]["volumeMounts"] if each["mountPath"] == "/gpuyard-data/packed"
        )
        assert [each for each in pod["volumes"] if each["name"] == mount["name"]] == [
            {"name": mount["name"], "emptyDir": {}}
        ]


def test_a_purge_stops_a_run_is_drift_and_is_repaired_at_the_pinned_commit(stack):
    stack.site.publish("lab/net", {"config.json": b"two"})
    ssh(f"cd {stack.dir}/slurm/data; chmod -R u+w .; rm scans-*/files/b.txt; rm -r models--lab--net-*")
    stack.gpuyard(
        "run",
        "read",
        "--cluster=kubernetes",
        "--set=mounts=shared:/v",
        "--set=run=chmod -R u+w /v/sets/data; : >$(echo /v/sets/data/scans-*/files/a.txt)",
    )
    said = stack.gpuyard("run", "read", "--cluster=kubernetes", check=False).stderr
    assert "data `scans` lacks 1 file, such as a.txt, on kubernetes" in said
    damaged = {("scans", "slurm"): "damaged", ("net", "slurm"): "missing", ("scans", "kubernetes"): "damaged"}
    assert states(stack) == damaged
    assert stack.up().steps == sorted(("update", "Data", f"data/{name}@{cluster}") for name, cluster in damaged)
    assert (states(stack, "--verify"), stack.gpuyard("run", "plain", "--cluster=slurm").stdout) == (
        {},
        "5,4 first one one\n",
    )


def test_a_queued_run_keeps_its_version_and_clean_takes_only_what_nothing_uses(stack):
    slurm = ("--cluster", "slurm")
    held = stack.gpuyard("run", "read", *slurm, "--detach", "--set=directives.hold=true").stdout.strip()
    stack.write("scans/a.txt", "second")
    stack.config["data"]["net"]["update"] = "today"
    stack.save()
    stack.up()
    assert stack.gpuyard("clean", "slurm").stdout.startswith("Kept")
    ssh(f"scontrol release {held}")
    assert stack.gpuyard("logs", "-f", f"read@{held}", *slurm).stdout == "5,4 first one one\n"
    assert stack.gpuyard("run", "read", *slurm).stdout == "5,4 second two two\n"
    stack.up()
    again = stack.gpuyard("rerun", f"read@{held}", *slurm, "--detach").stdout.strip()
    ssh(f"scontrol release {again}")
    assert stack.gpuyard("logs", "-f", f"read@{again}", *slurm).stdout == "5,4 first one one\n"
    eventually(
        lambda: (
            len(
                re.findall(
                    r"Removed slurm:\S+/data/(scans|models)",
                    stack.gpuyard("clean", "--dry-run", "slurm").stdout.replace("Would remove", "Removed"),
                )
            )
            == 2
        )
    )
    assert len(re.findall(r"Removed kubernetes:shared/sets/data/", stack.gpuyard("clean").stdout)) == 2
    assert "its data/scans" in stack.gpuyard("rerun", f"read@{held}", *slurm, check=False).stderr
    assert states(stack) == {}


def test_destroy_leaves_it_and_says_where_and_how_large(stack):
    said = " ".join(stack.destroy().said.split())
    assert f"data `scans` stays in {on_login(stack, 'scans')} (7 bytes)" in said
    assert "PersistentVolumeClaim/shared" in stack.namespace.names()
    stack.gpuyard("clean", "slurm")
    assert ssh(f"ls {stack.dir}/slurm/data") == ""


def test_the_cluster_downloads_for_itself_and_a_full_disk_is_named(project, folder):
    serve = f"timeout 60 python3 -u -m http.server 0 --bind 10.77.0.11 -d {folder}/www"
    port = ssh(
        f"mkdir -p {folder}/www; cd {folder}; echo small >www/small; head -c 3M /dev/zero >www/large\n"
        f"setsid -f sh -c {shlex.quote(serve)} >port 2>&1 </dev/null; until grep -oP 'port \\K\\d+' port; do sleep 0.1; done",
        "gn1",
    ).strip()
    cluster = {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder, "data_dir": f"{folder}/disk"}
    with small_disk(f"{folder}/disk", "1m"):
        # Only the lab's own hosts know this name.
        project.declare(
            clusters={"c": cluster},
            data={"d": {"url": f"http://gn1:{port}/small"}},
            jobs={"j": {"data": "d", "run": "true"}},
        )
        project.up()
        project.declare(data={"d": {"url": f"http://gn1:{port}/large"}})
        assert "data `d` won't fit" in project.preview().said
        said = " ".join(project.up(fails=True).said.split())
        assert re.search(rf"dev.yaml:{project.line_of('    d:')}: .*No space left on device", said), said
        assert ssh(f"cat {folder}/disk/*/files/*; ls {folder}/disk | wc -l") == "small\n1\n"


def test_a_real_model_loads_by_its_name_on_a_node_with_no_network(project, folder):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    project.write(
        "src/a.py", f"import tokenizers\nprint(tokenizers.Tokenizer.from_pretrained('{name}').encode('a queue').tokens)"
    )
    project.declare(
        clusters={"c": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder}},
        data={"model": {"huggingface": name, "include": "tokenizer.json"}},
        jobs={"j": {"data": "model", "venv": "tokenizers<1", "code": "src", "time": "5m", "run": "python a.py"}},
    )
    project.up()
    assert project.gpuyard("run", "j").stdout.startswith("['[CLS]', 'a', 'queue', '[SEP]'")


def test_endeavours_notebook_gets_movielens_and_so_does_a_service_on_a_host(project, kube, namespace):
    with serving() as site, own_corner() as (owner, there):
        site.files["/ml-20m.zip"] = zipped({"ml-20m/ratings.csv": b"1,2,3.5"})
        shipped = yaml.safe_load((REPOSITORY / "stacks/Pulumi.endeavour.yaml").read_text())["config"]
        (notebook,) = shipped["gpuyard:notebooks"].values()
        service = {"cluster": "host", "image": IMAGE, "data": "movielens", "port": 20000 + os.getpid() % 9999}
        project.declare(
            owner=owner,
            clusters={"kube": kube, "host": {"kind": "podman", "hosts": HOSTS[:1], "dir": there}},
            registries={
                "lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}
            },
            data={"movielens": shipped["gpuyard:data"]["movielens"] | {"url": f"{site.url}/ml-20m.zip"}},
            notebooks={
                "lab": notebook
                | {"cluster": "kube", "image": BASE_IMAGE, "cpus": 0.2, "memory": "1GB", "storage": "1GB"}
            },
            services={"web": service | {"run": f"python3 -m http.server {service['port']}"}},
        )
        project.up()
        read = 'cat "$DATA_MOVIELENS/ml-20m/ratings.csv"; ! touch "$DATA_MOVIELENS/new" 2>/dev/null'
        assert [project.gpuyard("exec", name, "--", "sh", "-c", read).stdout for name in ("lab", "web")] == [
            "1,2,3.5"
        ] * 2
        project.destroy()


@pytest.mark.slow
def test_the_example_fine_tunes_a_real_model_offline(project, folder):
    shutil.copytree(REPOSITORY / "examples/finetune", project.folder / "examples/finetune")
    shipped = yaml.safe_load((project.folder / "examples/finetune/Pulumi.finetune.yaml").read_text())["config"]
    project.declare(
        clusters={"c": {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder}},
        data=shipped["gpuyard:data"],
        jobs=shipped["gpuyard:jobs"],
    )
    project.up()
    losses = list(map(float, re.findall(r"loss (\S+)", project.gpuyard("run", "finetune").stdout)))
    assert losses[-1] < losses[0] / 2
