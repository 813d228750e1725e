"""The shipped `onprem` stack on the lab's Podman hosts, with a service beside it."""

import json
import os
import random
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests
import yaml

from tests.support import browser, leaks
from tests.support.lab import BASE_IMAGE, REPOSITORY, run, ssh
from tests.support.logins import own_login
from tests.support.podman_hosts import HOSTS, IMAGE, containers, own_corner
from tests.support.project import Project
from tests.support.restoring import restoring_stack_file

PORT = random.randrange(10000, 19000)
CELL = {
    "cell_type": "code",
    "id": "a",
    "metadata": {},
    "source": "print(6 * 7)",
    "outputs": [],
    "execution_count": None,
}
NOTEBOOK = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [CELL]}
CODE = "examples/onprem/my_project"


def web(port, gpus):
    return {"image": IMAGE, "gpus": gpus, "port": port, "ready": "/", "run": f"exec python3 -m http.server {port}"}


@contextmanager
def deployed(folder_here, port, web_gpus):
    """It listens on three ports from this one, and the volume of `my-project` has a file that must never be lost."""
    with own_corner() as (owner, folder):
        project = Project(folder_here)
        project.owner, project.dir = owner, folder
        shutil.copytree(REPOSITORY / "examples/onprem", project.folder / "examples/onprem")
        project.write(f"{CODE}/answer.ipynb", json.dumps(NOTEBOOK))
        project.write(f"{CODE}/settings.txt", "ours\n")
        shipped = yaml.safe_load((REPOSITORY / "stacks/Pulumi.onprem.yaml").read_text())["config"]
        notebook = shipped["gpuyard:notebooks"]["my-project"] | {"image": BASE_IMAGE, "port": port}
        hosts = [{"ssh": host, "gpus": 6} for host in HOSTS]
        project.declare(
            owner=owner,
            registries={
                "lab": {"url": "localhost:5000", "username": "lab", "password_secret": "LAB_REGISTRY_PASSWORD"}
            },
            clusters={"office": shipped["gpuyard:clusters"]["office"] | {"hosts": hosts, "dir": folder}},
            notebooks={
                "my-project": notebook,
                "forgotten": {"image": BASE_IMAGE, "port": port + 2, "idle_timeout": "10s"},
            },
            services={"web": web(port + 1, web_gpus)},
        )
        project.said = project.up().said
        inside(project, "my-project", "echo mine >/workspace/notes")
        yield project


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Tests share it, so one that stops or breaks a container brings it back."""
    with deployed(tmp_path_factory.mktemp("onprem") / "project", PORT, web_gpus=2) as project:
        yield project


@pytest.fixture
def own_stack(tmp_path):
    """It runs beside the shared one, so it takes other ports and fewer GPUs."""
    with deployed(tmp_path / "project", PORT + 3, web_gpus=1) as project:
        yield project


@pytest.fixture(scope="module")
def synced(stack):
    """Two files are edited in the container, and then one of them is saved here. No other test reads what they hold."""
    inside(stack, "my-project", "echo theirs >>train.py; echo theirs >>settings.txt")
    with stack.in_background("sync", "--watch") as watching:
        at_first = watching.stdout.readline()
        stack.write(f"{CODE}/train.py", "print('saved')\n")
        on_saving = watching.stdout.readline()
    return SimpleNamespace(
        said=[at_first, on_saving],
        ran=stack.gpuyard("exec", "my-project", "--all", "--", "train.py").stdout,
        kept=inside(stack, "my-project", "tail -qc7 train.py.edited-* settings.txt"),
    )


def inside(stack, name, script, *options):
    return stack.gpuyard("exec", name, *options, "--", "sh", "-c", script).stdout


def answers_from(host, port):
    return ssh(f"(: </dev/tcp/node1/{port}) 2>/dev/null && echo yes || echo no", host) == "yes\n"


def test_each_node_has_a_container_with_its_own_gpus_and_variables(stack, tmp_path):
    assert containers(stack.owner, "node2") == ["my-project-1"]
    lines = inside(
        stack,
        "my-project",
        'echo $NODE_RANK $MASTER_ADDR $WORLD_SIZE $NCCL_IB_DISABLE "$NCCL_SOCKET_IFNAME" *.py',
        "--all",
    )
    assert sorted(lines.splitlines()) == [f"[node{n + 1}] {n} node1 2 1 ^lo,docker,virbr train.py" for n in (0, 1)]
    ours, theirs = (set(inside(stack, name, "echo /dev/nvidia?").split()) for name in ("my-project", "web"))
    assert (len(ours), len(theirs), ours & theirs) == (1, 2, set())
    assert int(inside(stack, "web", "df -m /dev/shm").split()[-5]) > 64
    assert "don't return after a reboot" in stack.said
    stack.gpuyard("render", "--out", tmp_path)
    run("shellcheck", *tmp_path.glob("office/*.sh"))


def test_jupyterlab_is_behind_the_tunnel_and_its_token(stack):
    with stack.in_background("open", "my-project") as opened:
        url = opened.stdout.readline().strip()
        assert browser.run_cell(url, "import os; print(os.getcwd())") == "/workspace/my_project"
        assert requests.get(url.partition("lab?")[0] + "api/kernels").status_code == 403
    token = url.partition("token=")[2]
    places = {"state": stack.stored_text(), "up": stack.said, "log": stack.gpuyard("logs", "my-project").said}
    assert leaks.holding([token], **places, processes=ssh("ps -eww -o args", "node1")) == []
    assert {line[:3] for line in leaks.files_holding([token], stack.dir, "node1")} == {"600"}
    assert [answers_from("node2", port) for port in (PORT, PORT + 1)] == [False, False]
    with stack.in_background("open", "web") as opened:
        assert "Directory listing" in requests.get(opened.stdout.readline().strip()).text
    assert "GET / " in stack.gpuyard("logs", "web").stdout


def test_a_notebook_file_can_be_the_thing_to_run(stack):
    stack.gpuyard("exec", "my-project", "--", "answer.ipynb")
    ran = json.loads(ssh(f"cat {stack.dir}/results/my-project/answer.*.ipynb", "node1"))
    assert ran["cells"][0]["outputs"][0]["text"] == ["42\n"]


def test_sync_watch_reaches_every_running_container_and_keeps_what_was_edited_there(synced):
    assert synced.said == ["my-project: up to date.\n", "my-project: sent 1 file.\n"]
    assert synced.ran.count("] saved") == 2
    assert synced.kept == "theirs\ntheirs\n"


def test_a_change_of_mode_alone_is_sent(stack, synced):
    for mode, expected in ((0o755, "yes"), (0o644, "no")):
        (stack.folder / CODE / "settings.txt").chmod(mode)
        stack.gpuyard("sync", "my-project")
        assert inside(stack, "my-project", "[ -x settings.txt ] && echo yes || echo no") == f"{expected}\n"


# Code that was synced is no drift either.
@pytest.mark.usefixtures("synced")
def test_what_is_stopped_or_idle_frees_its_gpus_and_is_no_drift(stack):
    stack.gpuyard("stop", "my-project")
    try:
        assert stack.run_once("forgotten", "stopped")["reason"] == "it was idle"
        assert [containers(stack.owner, host) for host in HOSTS] == [["web-0"], []]
        assert stack.up().steps == []
        assert "Run `gpuyard start my-project`" in stack.gpuyard("open", "my-project", check=False).said
    finally:
        stack.gpuyard("start", "my-project")
    assert inside(stack, "my-project", "cat /workspace/notes") == "mine\n"


def test_a_crashed_removed_or_changed_container_is_drift(stack):
    # Otherwise it could stop in the middle of the `up`.
    stack.run_once("forgotten", "stopped")
    ssh(f"podman kill {stack.owner}-web-0", "node1")
    name = f"{stack.owner}-my-project-1"
    label = f"gpuyard.stack={stack.owner}/gpuyard/dev"
    ssh(
        f"podman rm -ft0 {name}; podman run -d --name {name} --label {label} --stop-signal KILL {IMAGE} sleep 500",
        "node2",
    )
    ssh(f"podman rm -ft0 {stack.owner}-my-project-0", "node1")
    try:
        assert [(found["state"], found["exit_code"]) for found in stack.runs("web")] == [("failed", 137)]
    finally:
        outcome = stack.up("--diff")
    assert {kind for _, kind, _ in outcome.steps} == {"Container"}
    assert all(f'"{was}" => "running"' in outcome.said for was in ("crashed", "removed", "changed"))
    assert inside(stack, "my-project", "cat /workspace/notes") == "mine\n"


def test_a_start_clears_away_what_was_never_started_and_not_what_has_just_crashed(stack):
    crashing, abandoned = (f"{stack.owner}-{name}" for name in ("crashing", "abandoned"))
    of_an_ended_script = f"--label gpuyard.stack=other --label gpuyard.script=0 {IMAGE} sleep 500"
    # With this `podman`, the crash comes right after the script has listed what runs.
    late = f"""#!/bin/bash
        [[ $* == ps*gpuyard.script* ]] || exec /usr/bin/podman "$@"
        listed=$(/usr/bin/podman "$@"); /usr/bin/podman stop -t0 {crashing} >&2; echo "$listed" """
    ssh(
        f"""cd {stack.dir}; mkdir late; echo '{late}' >late/podman; chmod +x late/podman
        podman run -d --name {crashing} {of_an_ended_script}; podman create --name {abandoned} {of_an_ended_script}
        PATH=$PWD/late:$PATH bash jobs/web.sh start""",
        "node1",
    )
    left = ssh(f"podman ps -a --filter name={crashing} --filter name={abandoned} --format {{{{.Status}}}}", "node1")
    ssh(f"podman rm -ift0 {crashing} {abandoned}", "node1")
    assert [line.split()[:2] for line in left.splitlines()] == [["Exited", "(137)"]]


def test_too_many_gpus_and_someone_elses_container_are_refused_in_preview(stack):
    ssh(f"podman create --name {stack.owner}-theirs-0 {IMAGE} true", "node2")
    ours = stack.config["services"]["web"]
    with restoring_stack_file(stack):
        stack.declare(services={"web": ours, "theirs": {"image": IMAGE, "hosts": "node2", "run": "sleep 500"}})
        assert "this stack didn't make it. It was left alone." in stack.preview(fails=True).said
        stack.config["clusters"]["office"]["hosts"] = HOSTS
        stack.declare(services={"web": ours | {"gpus": 8}})
        refusal = (
            f"yaml:{stack.line_of('gpus: 8')}: error [host-gpus] service `web` asks for 8 GPUs on node1, which has 8"
        )
        assert refusal in stack.preview(fails=True).said


def test_a_host_without_such_gpus_and_one_with_anothers_folder_are_refused(project, stack):
    job = {"image": IMAGE, "gpus": 1, "run": "true"}
    office = {"kind": "podman", "hosts": "node2", "dir": f"{stack.dir}/shared"}
    project.declare(clusters={"office": office | {"gpu_resource": "amd.com/gpu"}}, jobs={"train": job})
    assert "node2 has no CDI specification of amd.com/gpu" in project.preview(fails=True).said

    # The lab's hosts share no disk, so node2 gets a copy of what node1 has left in its folder.
    mark = ssh(f"cat {stack.dir}/.gpuyard/host", "node1")
    ssh(f"mkdir -p {stack.dir}/shared/.gpuyard; cd $_; printf '{mark}' >host", "node2")
    project.declare(clusters={"office": office})
    assert "shared on node2 is also the folder of the host node1" in project.up(fails=True).said
    assert ssh(f"cd {stack.dir}/shared; find . -type f", "node2") == "./.gpuyard/host\n"


def test_renames_lose_nothing_and_a_service_that_cannot_start_fails_up(own_stack):
    stack, service = own_stack, own_stack.config["services"]["web"]
    port = service["port"]
    # The next `up` then removes a notebook that has stopped.
    stack.run_once("forgotten", "stopped")
    stack.env["API_KEY"] = "marker-of-a-secret"
    broken = {"image": IMAGE, "secrets": "API_KEY", "run": 'echo "no such key $API_KEY"; exit 3'}
    notebooks = {"my-project": stack.config["notebooks"]["my-project"]}
    stack.declare(notebooks=notebooks, services={"web": service, "broken": broken})
    said = stack.up(fails=True).said
    assert ("exited with status 3" in said, "no such key [secret]" in said) == (True, True)
    stack.declare(
        clusters={"renamed": stack.config["clusters"]["office"]}, services={"site": service | {"public": True}}
    )
    stack.up()
    assert containers(stack.owner) == ["my-project-0", "site-0"]
    assert ssh(f"cat {stack.dir}/.gpuyard/host", "node1") == "node1\n"
    assert (stack.outputs()["urls"], answers_from("node2", port)) == ({"site": f"http://node1:{port}/"}, True)
    assert inside(stack, "my-project", "cat /workspace/notes") == "mine\n"
    stack.destroy()
    assert [containers(stack.owner, host) for host in HOSTS] == [[], []]
    assert ssh(f"cat {stack.dir}/volumes/my-project/notes", "node1") == "mine\n"


@pytest.mark.slow
def test_a_container_outlasts_a_namesake_a_new_dir_and_with_systemd_a_reboot(project, tmp_path):
    """The lab has no systemd, so two functions stand in for it, and the test starts the unit's command."""
    with own_corner() as (owner, folder):
        systemd = f"""export XDG_CONFIG_HOME={folder}-config; mkdir -p $XDG_CONFIG_HOME
loginctl() {{ case $* in *enable*) echo yes >$XDG_CONFIG_HOME/linger ;; *) cat $XDG_CONFIG_HOME/linger 2>/dev/null || echo no ;; esac; }}
systemctl() {{ echo "$*" >>$XDG_CONFIG_HOME/calls; }}
export -f loginctl systemctl"""
        with own_login(tmp_path, systemd, host="node2") as config:
            project.env["GPUYARD_SSH_CONFIG"] = config
            cluster = {"kind": "podman", "hosts": "relayed", "dir": f"{folder}/50% a"}
            project.declare(
                owner=owner, clusters={"office": cluster}, services={"box": {"image": IMAGE, "run": "exec sleep 500"}}
            )
            assert "reboot" not in project.up().said
            unit = f"gpuyard-{owner}-box-0.service"
            assert ssh(f"cd {folder}-config; cat linger calls", "node2") == f"yes\n--user enable {unit}\n"

            namesake = Project(tmp_path / "namesake")
            namesake.env["GPUYARD_SSH_CONFIG"] = config
            namesake.declare(**project.config | {"clusters": {"office": cluster | {"dir": f"{folder}/theirs"}}})
            assert "this stack didn't make it. It was left alone." in namesake.preview(fails=True).said
            project.declare(clusters={"office": cluster | {"dir": f"{folder}/50% b"}})
            project.up()
            assert containers(owner, "node2") == ["box-0"]

            boot = f"eval \"$(sed -n 's/%%/%/g; s/^ExecStart=//p' {folder}-config/systemd/user/{unit})\""
            ssh(f"podman kill {owner}-box-0; {boot}", "node2")
            assert project.runs()[0]["state"] == "running"
            project.gpuyard("stop")
            ssh(f"{boot}; rm -r {folder}-config", "node2")
            assert containers(owner, "node2") == []


@pytest.mark.slow
def test_a_single_workstation_needs_no_login(project, tmp_path, unique):
    image = f"localhost/{unique}:1"
    run("podman", "import", os.environ["LAB_HPC_DIR"] + "/images/python.tar", image)
    cluster = {"kind": "podman", "hosts": "local", "dir": str(tmp_path / "yard")}
    project.declare(
        owner=unique, clusters={"here": cluster}, jobs={"hello": {"image": image, "run": "echo $MASTER_ADDR"}}
    )
    project.up()
    project.submit("hello")
    assert project.gpuyard("logs", "-f", "hello").stdout == "127.0.0.1\n"
    project.destroy()
    run("podman", "rmi", image)
