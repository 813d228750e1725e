"""SIFs made in each way, on the lab's Slurm. `module load singularity` is Apptainer there, and 3.8.3 is Singularity."""

import json
import os
import re
import secrets
import shlex
from base64 import b64encode

import pytest

from tests.support.hosts import able_to_run_post, own_folder, private_registry, small_disk
from tests.support.lab import SIF, eventually, run, ssh
from tests.support.processes import argument_lists
from tests.support.project import Project
from tests.support.shipped import shipped_stack

NGC_USER = "$oauthtoken"
NGC_KEY = f"nvapi-{secrets.token_hex(12)}"
DEFINITION = """Bootstrap: docker
From: {base}

%files
    notes/origin.txt /origin.txt

%post
    echo "$(cat /origin.txt), then %post as $(id -un)" >/made
"""
REPORT = 'echo "task $RANK $(hostname) $SLURM_CPUS_PER_TASK $UCX_NET_DEVICES $(cat /made)"'


@pytest.fixture(scope="module")
def top():
    with own_folder() as path:
        yield path


def push(name, username, password):
    """An image of only BusyBox, which is quick to compress. It has no bash either."""
    auth = {"auths": {name.partition("/")[0]: {"auth": b64encode(f"{username}:{password}".encode()).decode()}}}
    script = f"""cd $(mktemp -d); trap 'rm -r $PWD' EXIT; echo {shlex.quote(json.dumps(auth))} >auth
mkdir -p root/bin root/etc root/tmp; echo root:x:0:0::/root:/bin/sh >root/etc/passwd; echo root:x:0: >root/etc/group
cp /usr/bin/busybox root/bin; for applet in $(busybox --list | grep -vx busybox); do ln -s busybox root/bin/$applet; done
tar -c -C root . | podman import --quiet - {name}
podman push --quiet --tls-verify=false --authfile=auth {name}"""
    ssh(script, host="node1")


@pytest.fixture(scope="module")
def lab(top):
    """The lab's registry, with that image in it as `base:1`."""
    url = f"localhost:5000/{top.rpartition('/')[2]}"
    push(f"{url}/base:1", "lab", os.environ["LAB_REGISTRY_PASSWORD"])
    return {"url": url, "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}


def new_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sifs") / "project", older_cli=True)
    project.env["APPTAINER_CACHEDIR"] = str(project.folder.parent / "cache")
    return project


def latest(project, name):
    return json.loads(project.gpuyard("status", name, "--json").stdout)["runs"][-1]


def leftovers(folder):
    return ssh(f"find {folder} -name '*.part' -o -path '*/.gpuyard/builds/*'").split()


@pytest.fixture(scope="module")
def twcc(tmp_path_factory, top, lab):
    """TWCC's stack with stand-ins for its images, and beside it a cluster that builds from the registry."""
    project, base = new_project(tmp_path_factory), f"{lab['url']}/base:1"
    stack = shipped_stack(project, "twcc", account="mst000000", dir=f"{top}/twcc")
    project.write("examples/twcc/horovod.def", DEFINITION.format(base=base))
    project.write("examples/twcc/notes/origin.txt", "copied")
    stack["clusters"]["old"] = stack["clusters"]["twcc"] | {"modules": ["singularity/3.8.3"]}
    stack["clusters"]["old"] |= {"dir": f"{top}/old's", "registry": "lab", "sif": {"build": "login"}}
    # Root can't run %post where it lacks CAP_SYS_RESOURCE, so alice does.
    stack["images"]["horovod"]["build_on"] = "node2"
    stack["images"]["here"] = {"from": base, "commands": ["echo by Podman here >/made"]}
    stack["images"]["there"] = {"from": base, "commands": ["echo by Podman on $(id -un) >/made"], "build_on": "node1"}
    jobs = stack["jobs"] = {name: job | {"cluster": "twcc"} for name, job in stack["jobs"].items()}
    jobs["own-image"]["run"] = f"test -f pytorch_benchmark.py\n{REPORT}\nsleep 300"
    jobs["pulled"] |= {"image": f"docker://{base}", "run": 'echo "$APPTAINER_NAME"'}
    jobs["here"] = jobs["pulled"] | {"image": "here", "run": "cat /made"}
    jobs["there"] = jobs["here"] | {"image": "there", "cluster": "old", "run": 'cat /made; echo "[$APPTAINER_NAME]"'}
    project.declare(**stack, registries={"lab": lab})
    with able_to_run_post("node2"):
        project.up()
    project.gpuyard("submit", "--wait", "pulled", "here", "there")
    return project


def test_a_definition_file_runs_as_2_nodes_of_8_tasks_of_4_cpus(twcc):
    def tasks():
        return [line for line in twcc.gpuyard("logs", "own-image").stdout.splitlines() if line.startswith("task ")]

    job = twcc.gpuyard("submit", "own-image").stdout.strip()
    try:
        eventually(lambda: len(tasks()) == 16, seconds=300)
        assert (latest(twcc, "own-image")["state"], latest(twcc, "own-image")["id"]) == ("running", job)
        known = ssh(f"scontrol show job {job}").split()
    finally:
        twcc.gpuyard("cancel", "own-image")
    asked = {"NumNodes=2", "NumTasks=16", "CPUs/Task=4", "Partition=gtest", "MailUser=me@example.edu"}
    assert asked <= set(known)
    followed = twcc.gpuyard("logs", "-f", "own-image")
    expected = {f"task {rank} gn{1 + rank // 8} 4 mlx5_0:1 copied, then %post as root" for rank in range(16)}
    assert expected <= set(followed.stdout.splitlines())
    assert f"own-image@{job} was cancelled" in followed.stderr


def test_a_reference_is_pulled_on_the_login_node(twcc, top):
    assert re.search(r"^base-1-\w+\.sif$", twcc.gpuyard("logs", "pulled").stdout, re.M)
    assert ssh(f"find {top}/twcc/.gpuyard/cache -type f")


def test_podmans_image_is_converted_here_and_uploaded(twcc, top):
    assert "by Podman here" in twcc.gpuyard("logs", "here").stdout
    tag = ssh(f"ls {top}/twcc/images/here-*").strip().removesuffix(".sif").rpartition("-")[2]
    assert tag not in run("podman", "images").stdout


def test_build_on_pushes_an_image_that_singularity_3_pulls(twcc, lab):
    assert {"by Podman on root", "[]"} <= set(twcc.gpuyard("logs", "there").stdout.splitlines())
    assert twcc.outputs()["images"]["there@lab"].startswith(f"{lab['url']}/there@sha256:")
    assert f"{lab['url']}/there" in ssh("podman images", host="node1")
    assert f"{lab['url']}/there" not in run("podman", "images").stdout


def test_a_second_up_changes_nothing_and_nothing_is_left_over(twcc, top):
    assert twcc.up().steps == []
    assert leftovers(top) == []
    assert ssh("find /var/tmp -name horovod.def", host="node2") == ""


def test_a_deleted_and_a_truncated_sif_are_made_again(twcc, top, lab):
    ssh(f"rm {top}/twcc/images/base-*; truncate -s 100K {top}/old*/images/there-*")
    assert twcc.up().steps == [("update", "Sif", f"{lab['url']}/base:1@twcc"), ("update", "Sif", "there@old")]
    twcc.gpuyard("submit", "--wait", "pulled", "there")
    assert "by Podman" in twcc.gpuyard("logs", "there").stdout


def test_a_full_disk_and_failed_builds_say_why_and_leave_nothing_half_written(tmp_path_factory, top, lab):
    project, disk = new_project(tmp_path_factory), f"{top}/small"
    project.write("whole.def", "Bootstrap: scratch\n%files\n    src/weights /weights\n")
    project.write("broken.def", f"Bootstrap: docker\nFrom: {lab['url']}/base:1\n%post\n    seq 1000 1100\n    exit 3\n")
    project.write("src/weights", secrets.token_hex(1 << 16))
    cluster = {"site": "twcc", "ssh": "gpuyard-lab", "account": "lab", "dir": disk}
    job = {"cluster": "small", "image": SIF, "gpus": 1, "time": "5m", "run": "true"}
    project.declare(
        clusters={"small": cluster, "roomy": cluster | {"dir": f"{top}/roomy", "sif": {"pull": "job"}}},
        registries={"lab": lab},
        images={"whole": {"definition": "whole.def"}, "broken": {"definition": "broken.def", "build_on": "node1"}},
        jobs={
            "upload": job | {"image": "whole"},
            "code": job | {"code": "src"},
            "script": job | {"run": f": {'x' * 40_000}"},
            "broken": job | {"image": "broken", "cluster": "roomy"},
            "absent": job | {"image": f"{lab['url']}/absent:1", "cluster": "roomy"},
        },
    )
    # Each has a disk of its own, so that none fills another's.
    with (
        small_disk(f"{disk}/images", "16k"),
        small_disk(f"{disk}/code", "16k"),
        small_disk(f"{disk}/jobs", "16k"),
        able_to_run_post("node1"),
    ):
        said = project.up("--continue-on-error", fails=True).said
        assert ssh(f"find {disk}/images {disk}/code {disk}/jobs -mindepth 1") == ""
    for message in (
        r"images/whole-\w+\.sif can't be uploaded.*No space left on device",
        r"code/src-\w+ on .* can't be written.*No space left",
        r"jobs/script\.sh on .* can't be written.*No space left",
    ):
        assert re.search(message, said), said
    assert (" 1100\n" in said, "exit status 3" in said, "manifest unknown" in said) == (True, True, True), said
    assert " 1000\n" not in said.partition("The end of its log")[2]
    assert ssh(f"ls {top}/roomy/images") == ""
    assert leftovers(top) == []


@pytest.fixture(scope="module")
def ngc(top):
    with private_registry(f"{top}/registry", NGC_USER, NGC_KEY) as host:
        push(f"{host}/nvidia/tensorflow:1", NGC_USER, NGC_KEY)
        yield host


@pytest.fixture
def spy(top):
    """A module whose `singularity` logs its folders, and lingers so that a watcher of processes can't miss it."""
    ssh(f"""mkdir {top}/spy && cd {top}/spy
printf '#%%Module\\nprepend-path PATH %s\\n' $PWD >module
cat >singularity <<'END'
#!/bin/sh
[ "$1" != build ] || {{ echo "folders: $SINGULARITY_CACHEDIR $SINGULARITY_TMPDIR"; sleep 1; }}
PATH=${{PATH#*:}} exec singularity "$@"
END
chmod +x singularity""")
    return f"{top}/spy/module"


def test_a_build_job_outlives_a_killed_up_and_keeps_its_key_secret(tmp_path_factory, top, ngc, spy):
    """MetaCentrum's example, on Slurm. Jobs are held, so that the test decides when the build starts."""
    project, folder, scratch = new_project(tmp_path_factory), f"{top}/meta", f"{top}/scratch"
    stack = shipped_stack(project, "metacentrum")
    cluster = {"kind": "slurm", "ssh": "gpuyard-lab", "dir": folder, "directives": {"hold": True}}
    cluster["modules"] = ["singularity/3.8.3", spy]
    project.declare(
        clusters={"meta": cluster | {"sif": {"build": "job", "pull": "job"}, "scratch": {"under": scratch}}},
        registries={"ngc": stack["registries"]["ngc"] | {"url": ngc, "insecure": True}},
        images={"tensorflow": {"from": f"{ngc}/nvidia/tensorflow:1"}},
        jobs={"own-image": {"image": "tensorflow", "run": "true"}},
    )
    project.pulumi("config", "set", "--secret", "--path", "gpuyard:secrets.NGC_API_KEY", input=NGC_KEY)
    assert "will submit a job that builds this image" in project.preview().said

    def builds():
        return [line.split()[0] for line in ssh("squeue -h -t all -o '%i %Z'").splitlines() if line.endswith(folder)]

    try:
        with argument_lists() as seen:
            with project.up_in_background() as up:
                (job,) = eventually(builds)
            first = up.said()
            assert ssh(f"stat -c %a {folder}/.gpuyard/builds/*/login.env") == "600\n"
            submitted = ssh(f"scontrol write batch_script {job} -; scontrol show job {job}")
            project.pulumi("cancel", "--yes")
            with project.up_in_background() as up:
                eventually(lambda: f"build job {job} is queued" in up.said())
                ssh(f"scontrol release {job}")
                assert up.wait(300) == 0, up.said()
        assert builds() == [job]
    finally:
        ssh(f"scancel {' '.join(builds())}", check=False)

    assert any("singularity build" in line and folder in line for line in seen)
    assert f"folders: {folder}/.gpuyard/cache {scratch}/gpuyard-" in ssh(f"cat {folder}/logs/build-*")
    assert (ssh(f"ls -A {scratch}"), leftovers(folder)) == ("", [])
    inside = f"module load singularity/3.8.3; singularity exec {folder}/images/*.sif busybox"
    assert ssh(f"bash -lc '{inside}'").startswith("BusyBox")
    texts = [
        *seen,
        submitted,
        first,
        up.said(),
        project.stored_text(),
        project.stack_file.read_text(),
    ]
    for key in (NGC_KEY, b64encode(f"{NGC_USER}:{NGC_KEY}".encode()).decode()):
        assert [text for text in texts if key in text] == []
        assert ssh(f"grep -rlF {key} {folder} || true") == ""

    assert ssh(f"find {folder}/.gpuyard/cache -type f")
    assert project.gpuyard("clean", "--cache").stdout == "Removed meta:.gpuyard/cache\n"
    assert ssh(f"cd {folder}; ls images; ls -d .gpuyard/cache || true").endswith(".sif\n")
