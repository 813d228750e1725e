"""Scripts on shared storage: whose they are, and how they get there."""

import re
import shutil

import pytest

from tests.support.lab import SIF, ssh
from tests.support.project import Project
from tests.support.relay import Relay, ssh_config

JOB = {"image": SIF, "gpus": 1, "time": "5m", "run": "echo hello"}


@pytest.fixture
def stack(project, hpc):
    project.declare(clusters={"hpc": hpc}, jobs={"train": JOB})
    return project


def files(folder):
    return ssh(f"cd {folder}; find . -type f ! -path '*/.gpuyard/*' | cut -c3- | sort").split()


def test_a_strangers_file_another_stack_and_a_namesake_are_told_and_nothing_is_touched(stack, folder, tmp_path):
    ssh(f"mkdir -p {folder}/jobs; echo mine >{folder}/jobs/train.sh")
    for outcome in (stack.preview(fails=True), stack.up(fails=True)):
        assert f"{folder}/jobs/train.sh on gpuyard-lab exists, and this stack didn't make it" in outcome.said
    stack.destroy()
    assert ssh(f"cat {folder}/jobs/train.sh; rm {folder}/jobs/train.sh") == "mine\n"

    stack.up()
    everything = f"cd {folder}; grep -r '' . | sort"
    before = ssh(everything)
    other, namesake = Project(tmp_path / "other", "other"), Project(tmp_path / "namesake")
    other.declare(**stack.config)
    assert "belongs to the stack gpuyard/dev. It was left alone." in other.up(fails=True).said
    other.destroy()
    namesake.write("src/main.py", "")
    namesake.declare(**stack.config | {"jobs": {"train": JOB | {"code": "src"}}})
    said = namesake.up(fails=True).said
    assert "is used by another stack named gpuyard/dev, whose stack file has another `encryptionsalt`" in said
    assert "is used by another stack" in namesake.gpuyard("sync", check=False).stderr
    assert ssh(everything) == before

    ssh("rm " + re.search(r"take them over: remove (\S+)", said)[1])
    namesake.up()
    assert "To give it up" in stack.destroy(fails=True).said
    assert files(folder)[-1] == "jobs/train.sh"


@pytest.mark.slow
def test_renames_a_new_salt_and_a_lost_state_lose_nothing(stack, hpc, folder):
    stack.up()
    ssh(
        f"cd {folder}; mkdir -p results/train; touch logs/train-1.out results/train/model; echo '# mine' >>jobs/train.sh"
    )
    stack.pulumi("stack", "change-secrets-provider", "passphrase", input=f"{stack.env['PULUMI_CONFIG_PASSPHRASE']}\n")
    stack.declare(jobs={"fit": JOB})
    assert ("update", "Folder", "hpc") in stack.up().steps
    script, backup, *kept = files(folder)
    assert (script, kept) == ("jobs/fit.sh", ["logs/train-1.out", "results/train/model"])
    assert ssh(f"tail -1 {folder}/{backup}") == "# mine\n"

    shutil.rmtree(stack.folder / ".state/.pulumi")
    stack.pulumi("stack", "init", "dev")
    stack.up()
    stack.declare(clusters={"renamed": hpc})
    stack.up()
    assert (files(folder), len(ssh(f"ls {folder}/.gpuyard/stacks").split())) == ([script, backup, *kept], 1)

    stack.declare(clusters={"renamed": hpc | {"dir": f"{folder}/moved"}})
    assert f"Logs, results and volumes stay in {folder}," in stack.up().said
    assert files(folder) == [backup, "logs/train-1.out", "moved/jobs/fit.sh", "results/train/model"]
    assert ssh(f"ls {folder}/.gpuyard/stacks") == ""


@pytest.mark.slow
def test_deleted_things_come_back_and_unreadable_ones_are_not_taken_for_deleted(stack, folder):
    stack.set_secret("HF_TOKEN", "marker-of-a-secret")
    stack.declare(jobs={"train": JOB | {"secrets": "HF_TOKEN"}})
    stack.up()
    ssh(f"cd {folder}; rm jobs/train.sh; rmdir logs; chmod 644 secrets/train.env")
    outcome = stack.up("--diff")
    assert [name for _, _, name in outcome.steps] == ["jobs/train.sh@hpc", "secrets/train.env@hpc", "hpc"]
    assert (
        ssh(f"cd {folder}; stat -c %a secrets secrets/train.env; ls -d logs jobs/*")
        == "700\n600\njobs/train.sh\nlogs\n"
    )
    assert "marker-of-a-secret" not in outcome.said + stack.stored_text() + ssh(f"cat {folder}/jobs/train.sh")

    before = ssh(f"cat {folder}/jobs/train.sh; chmod 500 {folder}/jobs")
    stack.declare(jobs={"train": JOB | {"secrets": "HF_TOKEN", "time": "6m"}})
    assert "can't be written" in stack.up(fails=True).said
    assert ssh(f"cat {folder}/jobs/train.sh") == before
    ssh(f"chmod 700 {folder}/jobs; chmod 0 {folder}")
    assert "can't be read" in stack.destroy(fails=True).said
    ssh(f"chmod 700 {folder}")
    stack.destroy()
    assert files(folder) == []


def test_one_login_a_phase_and_a_changed_address_is_an_update(stack, hpc, folder, tmp_path):
    relay = Relay()
    stack.env["GPUYARD_SSH_CONFIG"] = ssh_config(tmp_path, relay.port)
    stack.declare(clusters={"hpc": hpc | {"ssh": "relayed"}}, jobs={f"job{n}": JOB for n in range(25)})
    stack.pulumi("up", "--yes")
    assert (len(files(folder)), relay.connections) == (25, 2)
    assert (stack.preview().steps, relay.connections) == ([], 3)

    relay.close()
    for outcome in (stack.up(fails=True), stack.destroy(fails=True)):
        assert "relayed does not answer: Connection refused" in outcome.said
        assert outcome.steps == []
    stack.declare(clusters={"hpc": hpc})
    moved = stack.up()
    assert (
        {step[0] for step in moved.steps},
        moved.said.partition("Diagnostics:")[2].count("no longer has that address"),
    ) == ({"update"}, 1)
    assert stack.preview().steps == []
    assert len(files(folder)) == 25


def test_a_local_cluster_needs_no_login(project, tmp_path):
    project.declare(clusters={"here": {"kind": "slurm", "ssh": "local", "dir": "$PLACE/a b"}}, jobs={"train": JOB})
    assert "PLACE" in project.preview(fails=True).said
    project.env["PLACE"] = str(tmp_path)
    project.up()
    assert f'--output="{tmp_path}/a b/logs/train-%j.out"' in (tmp_path / "a b/jobs/train.sh").read_text()


def test_config_from_another_file_is_not_ignored_in_silence(stack):
    other = stack.write("other.yaml", stack.stack_file.read_text().replace("train:", "other:"))
    assert "is not the one in stacks/Pulumi.dev.yaml" in stack.preview("--config-file", other, fails=True).said
