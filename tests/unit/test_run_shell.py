"""The shell that every kind of cluster shares, run by the shells that it meets."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from gpuyard import shell
from gpuyard.backends.kubernetes.job_container import recipe_of
from gpuyard.execution import in_container, settings
from gpuyard.execution.script import MARK, Script, as_found, own_part
from gpuyard.offline import render_offline, valid_plan
from gpuyard.spec.project import find_stack
from tests.support.awkward import VALUES
from tests.support.lab import REPOSITORY, eventually, run

# An image's /bin/sh is one of these.
SHELLS = [["bash"], ["dash"], ["busybox", "sh"]]
KUBERNETES = "kind: kubernetes"
HANDLER = """
import signal, sys, time
heard = []
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
open("ready", "w").close()
while not heard:
    time.sleep(0.01)
time.sleep(0.5)
print("saved after", len(heard))
"""


@pytest.fixture(params=SHELLS, ids=lambda words: words[0])
def sh(request):
    if not shutil.which(request.param[0]) and "CI" not in os.environ:
        pytest.skip(f"{request.param[0]} comes with the lab")
    return request.param


def environment_after(script):
    printed = subprocess.run(["bash", "-ec", f"{script}\nenv -0"], capture_output=True, check=True, env={}).stdout
    return dict(pair.split("=", 1) for pair in printed.decode().split("\0") if pair)


@pytest.mark.parametrize("keys", [{"array": 3}, {"sweep": {"A": [1, 2, 3]}}, {"array": 2, "sweep": {"A": [1, 2]}}])
def test_a_point_has_the_same_values_and_folder_in_a_script_as_in_a_pod(one_job, keys):
    if "sweep" in keys:
        keys = keys | {"sweep": keys["sweep"] | {"B": list(dict.fromkeys(VALUES.values()))}}
    written = yaml.safe_dump(keys, default_flow_style=True, default_style='"', width=10**6).strip()[1:-1]
    (job,) = one_job(f"image: 'python:3.12', {written.replace('!!int ', '')}", KUBERNETES).jobs
    for point in range(job.spec.points):
        lines = [
            *settings.points(job),
            own_part("point"),
            f"export OUTPUT_DIR=/results/train gpuyard_point={point}",
        ]
        seen = environment_after(
            "\n".join([*lines, 'gpuyard_choose_point; export "${gpuyard_point_values[@]}" >/dev/null'])
        )
        wanted = recipe_of(job).variables(point)
        assert {name: seen[name] for name in wanted} == wanted


@pytest.mark.parametrize(("nodes", "gpus"), [(1, 0), (2, 0), (3, 4)])
def test_a_script_sets_the_variables_that_a_pod_is_given(one_job, nodes, gpus):
    plan = one_job(f"image: 'python:3.12', nodes: {nodes}, gpus: {gpus}", KUBERNETES)
    *_, cron_job = yaml.safe_load_all(render_offline(plan)["c/train.yaml"])
    declared = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["env"]
    of_the_pod = {"NODE_RANK": "1", "RUN_ID": "7"}
    for variable in (variable for variable in declared if "value" in variable):
        of_the_pod[variable["name"]] = of_the_pod.get(variable["value"].strip("$()"), variable["value"])
    given = shell.join(
        f"{name}={of_the_pod[name]}" for name in ("RUN_ID", "RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT")
    )
    start = f"declare {given} gpuyard_nodes={nodes} gpuyard_gpus={gpus}"
    seen = environment_after(f"{start}\n{own_part('variables ranks')}gpuyard_export_variables; gpuyard_export_ranks 1")
    for name in ("PWD", "SHLVL", "_"):
        del seen[name]
    particular = ("OUTPUT_DIR", "GPUYARD_NOTES", "NVIDIA_VISIBLE_DEVICES")
    assert seen == {name: value for name, value in of_the_pod.items() if name not in particular}


@pytest.mark.parametrize("command", ["{}", "{}\necho never", "true\n({} | cat >/dev/null; true) & {}\necho never"])
def test_term_reaches_the_users_program_once_and_its_handler_may_finish(sh, command, tmp_path):
    (tmp_path / "train.py").write_text(HANDLER)
    program = f"{sys.executable} train.py"
    words = [*sh, "-c", in_container.supervisor(), command.format(program, program), "0"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as supervisor:
        eventually((tmp_path / "ready").exists)
        supervisor.send_signal(signal.SIGTERM)
        assert (supervisor.wait(30), supervisor.stdout.read()) == (143, "saved after 1\n")


def test_each_task_has_its_ranks_and_the_first_failure_is_the_status(sh):
    command = 'echo "$RANK $LOCAL_RANK $PET_NODE_RANK"; [ "$LOCAL_RANK" = 0 ] || { sleep 0.5; exit 7; }'
    done = run(*sh, "-c", in_container.supervisor(), command, 2, env=os.environ | {"NODE_RANK": "3"}, check=False)
    assert (done.returncode, sorted(done.stdout.splitlines())) == (7, ["6 0 3", "7 1 3"])


def test_all_of_scratch_but_tmp_is_copied_and_a_failure_says_where_it_is(sh, tmp_path):
    scratch, output, names = (
        tmp_path / "scratch *",
        tmp_path / "output",
        [".a", "..b", "-c", "d e", *map(str, range(450))],
    )
    for folder in (scratch / "tmp", scratch / "inner/tmp", output):
        folder.mkdir(parents=True)
    for name in names:
        (scratch / name).write_text(name)
    (scratch / "dangling").symlink_to("nowhere")
    script, env = f"set -f\n{own_part('scratch')}gpuyard_copy_scratch", os.environ | {"SCRATCHDIR": str(scratch)}
    run(*sh, "-c", script, env=env | {"OUTPUT_DIR": str(output)})
    assert sorted(os.listdir(output)) == sorted([*names, "dangling", "inner"])  # noqa: PTH208
    done = run(*sh, "-c", script, env=env | {"OUTPUT_DIR": str(tmp_path / "absent")}, check=False)
    assert (done.returncode, f"They are in {scratch}" in done.stderr) == (1, True)


@pytest.mark.parametrize("stack", sorted((REPOSITORY / "stacks").glob("Pulumi.*.yaml")), ids=lambda path: path.stem)
def test_the_users_command_comes_first_and_nothing_of_theirs_is_in_our_part(stack):
    plan = valid_plan(find_stack(file=stack))
    scripts = {name: text for name, text in render_offline(plan).items() if name.endswith(".sh")}
    assert bool(scripts) == any(workload.cluster.spec.kind != "kubernetes" for workload in plan.workloads)
    static = {line for file in (REPOSITORY / "components").rglob("shell/*.sh") for line in file.read_text().split("\n")}
    for text in scripts.values():
        users, ours = text.split(f"\n{MARK}\n")
        number, first = next((n, line) for n, line in enumerate(users.splitlines(), 1) if line[:1] not in ("", "#"))
        assert "gpuyard_run <<" not in users or (number < 30 and "gpuyard_run <<" in first)
        assert set(ours.splitlines()) <= static


def test_an_edit_of_either_part_of_a_script_is_seen_and_shown():
    script = Script(f"mine\n{MARK}\n", "notes")
    stored = (script.users_part, script.reference())
    assert as_found(script.text, stored[1]) == stored
    assert as_found(script.text.replace("mine", "edited"), stored[1]) == (f"edited\n{MARK}\n", stored[1])
    shown, reference = as_found(f"{script.text}added\n", stored[1])
    assert (shown, reference != stored[1]) == (f"{script.users_part}added\n", True)
    assert as_found(script.text.removesuffix("\n"), stored[1]) != stored
    assert as_found("another script\n", stored[1]) != stored
