"""`pulumi up` and the provider, killed in the middle of their work. KILL_SEEDS=N tries other moments."""

import hashlib
import os
import random
import re
import shlex
import time

import pytest

from tests.support.hosts import able_to_run_post, own_folder
from tests.support.lab import SIF, eventually, ssh
from tests.support.logins import own_login
from tests.support.processes import command_of, descendants, end
from tests.support.project import Project
from tests.support.relay import Relay

JOB = {"image": SIF, "gpus": 1, "time": "5m", "run": "true"}
# Each says that it has begun, and takes long enough to be killed before or after it has done its work.
SLOW_TOOLS = """sbatch() {{ touch {0}/begun; sleep 1; command sbatch "$@"; sleep 1; }}
singularity() {{ [ "$1" != build ] || touch {0}/begun; command singularity "$@" && sleep 0.5; }}
export -f sbatch singularity"""


@pytest.fixture(scope="module", params=range(int(os.environ.get("KILL_SEEDS", 1))))
def stack(request, tmp_path_factory):
    relay, folder = Relay(round_trip_s=0.05), tmp_path_factory.mktemp("kills")
    with own_folder() as top, own_login(folder, SLOW_TOOLS.format(top), port=relay.port) as config:
        project = Project(folder / "project", older_cli=bool(request.param % 2))
        project.env["GPUYARD_SSH_CONFIG"] = config
        project.top, project.dir, project.relay, project.seed = top, f"{top}/dir", relay, request.param
        cluster = {"site": "twcc", "ssh": "relayed", "account": "lab", "dir": project.dir, "sif": {"build": "login"}}
        project.declare(clusters={"hpc": cluster}, images={}, jobs={})
        yield project
        ssh(f"scancel {' '.join(submitted(project))}", check=False)
    relay.close()


def submitted(stack):
    return [line.split()[0] for line in ssh("squeue -h -t all -o '%i %Z'").splitlines() if line.endswith(stack.dir)]


def sums(stack):
    """Of all that has its final name."""
    listed = ssh(f"cd {stack.dir}; sha256sum jobs/*.sh images/*.sif 2>/dev/null", check=False)
    return {line[66:]: line[:64] for line in listed.splitlines()}


def kill_and_recover(stack, turn, is_under_way, within_s):
    """Returns what was there in between. Pulumi and the provider take turns at being the victim."""
    chance = random.Random(f"{stack.seed} {turn}")
    ssh(f"rm -f {stack.top}/begun")
    stack.save()
    with stack.up_in_background() as up:
        eventually(lambda: is_under_way(chance) or up.poll() is not None, 120, pause=0.01)
        time.sleep(chance.uniform(0, within_s))
        below = {pid: command_of(pid) for pid in descendants(up.pid)}
        if is_pulumi := (stack.seed // 2 + turn) % 2 == 0:
            up.kill()
        else:
            end(pid for pid, command in below.items() if "gpuyard.provider" in command)
        assert up.wait(60) != 0, f"it ended before it was killed:\n{up.said()}"
        try:
            ours = [pid for pid, command in below.items() if re.search("gpuyard.provider|python-exec", command)]
            eventually(lambda: not any(map(command_of, ours)), 20)
        finally:
            end(below)
    between = sums(stack)
    if is_pulumi:
        advice = stack.gpuyard("doctor", check=False).stdout
        cancel, again, clear = re.findall(r"`(pulumi [^`]*)`", " ".join(advice.split()))
        assert again == "pulumi up -s dev"
        stack.pulumi(*shlex.split(cancel)[1:])
        stack.up()
        stack.pulumi(*shlex.split(clear)[1:], "--yes", "--skip-preview")
    else:
        stack.up()
    assert ssh(f"find {stack.dir} -name '*.part' -o -path '*/.gpuyard/builds/*'") == ""
    return between


def after_bytes(stack, least, most):
    start, moment = stack.relay.sent, []

    def has_come(chance):
        moment.append(moment[0] if moment else chance.randrange(least, most))
        return stack.relay.sent - start > moment[0]

    return has_come


def has_begun(stack):
    return lambda _: ssh(f"ls {stack.top}", check=False).startswith("begun")


def test_during_script_writes(stack):
    stack.config["jobs"] |= {f"job{n}": JOB for n in range(24)}
    between = kill_and_recover(stack, 0, after_bytes(stack, 25_000, 50_000), 0)
    assert between.items() <= (after := sums(stack)).items()
    assert (0 < len(between) < 24, len(after)) == (True, 24)
    stack.config["jobs"].clear()


def test_during_an_upload(stack):
    (stack.folder / "big.sif").write_bytes(data := random.Random(0).randbytes(40 << 20))
    stack.write("big.def", "Bootstrap: localimage\nFrom: big.sif\n")
    stack.config["images"]["big"] = {"definition": "big.def"}
    stack.config["jobs"]["big"] = JOB | {"image": "big"}
    before = stack.relay.sent
    between = kill_and_recover(stack, 1, after_bytes(stack, 12 << 20, 24 << 20), 0)
    assert not any(name.endswith(".sif") for name in between)
    assert hashlib.sha256(data).hexdigest() in sums(stack).values()
    assert stack.relay.sent - before < 1.15 * len(data)


def test_during_a_build(stack):
    stack.write("small.def", "Bootstrap: scratch\n%files\n    small.def /small.def\n")
    stack.config["images"]["small"] = {"definition": "small.def"}
    stack.config["jobs"]["small"] = JOB | {"image": "small"}
    with able_to_run_post("login"):
        between = kill_and_recover(stack, 2, has_begun(stack), 0.5)
    assert between.items() <= sums(stack).items()
    assert "Squashfs" in ssh(f"bash -lc 'module load singularity; singularity sif list {stack.dir}/images/small-*'")


def test_during_a_submission(stack):
    stack.config["jobs"]["once"] = JOB | {"submit": "on-change", "directives": {"hold": True}}
    kill_and_recover(stack, 3, has_begun(stack), 1.5)
    assert submitted(stack) == [stack.outputs()["runs"]["once"]]


def test_a_submission_whose_answer_was_lost_is_found_again(stack, tmp_path):
    stack.config["jobs"]["once"]["run"] = "echo again"
    stack.save()
    lost = 'sbatch() { command sbatch "$@" >/dev/null; echo "Socket timed out on send/recv operation" >&2; return 1; }'
    with own_login(tmp_path, f"{lost}; export -f sbatch") as config, pytest.MonkeyPatch.context() as patch:
        patch.setitem(stack.env, "GPUYARD_SSH_CONFIG", config)
        assert "does not answer: Socket timed out" in stack.up(fails=True).said
    stack.up()
    assert (len(runs := submitted(stack)), stack.outputs()["runs"]["once"]) == (2, max(runs, key=int))


def test_nothing_is_left_that_the_stack_does_not_know(stack):
    ssh(f"scancel {' '.join(submitted(stack))}")
    assert "pending_operations" not in stack.pulumi("stack", "export").stdout
    stack.destroy()
    assert ssh(f"find {stack.dir} -type f ! -path '*/.gpuyard/runs/*' ! -path '*/records/*'") == ""
