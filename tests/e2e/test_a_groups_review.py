"""A project that `init --ci` made from an installed wheel, whose workflow runs whole in a fresh clone."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from gpuyard.start.ci import FILES, text_of
from tests.support import installed
from tests.support.lab import REPOSITORY, run
from tests.support.repository import Repository

OWN_POLICY = """from pulumi_policy import ResourceValidationPolicy
from gpuyard.policy.pack import serve

def check(args, report):
    if args.resource_type.endswith(":CronJob") and "team" not in args.props["spec"]["jobTemplate"]["metadata"]["labels"]:
        report("[team-label] Every job names its team.", None)

serve([ResourceValidationPolicy("team-label", "Ours.", check)])
"""
NEWCOMER = """encryptionsalt: v1:nobody-here-knows-it
config:
  gpuyard:secrets: {TOKEN: {secure: "v1:unreadable"}}
  gpuyard:clusters:
    dept: {kind: kubernetes, context: nowhere}
    hpc: {kind: slurm, ssh: "127.0.0.1:9"}
  gpuyard:notebooks:
    lab: {cluster: dept, image: "localhost:9/a:1", gpus: 1}
  gpuyard:jobs:
    train: {cluster: [dept, hpc], image: "localhost:9/a:1", gpus: 1, time: 1h, secrets: TOKEN, run: "true", LABELS}
"""


@pytest.mark.parametrize("forge", FILES)
def test_the_checkouts_own_file_is_what_init_writes(forge):
    assert (REPOSITORY / FILES[forge]).read_text() == text_of(forge, ".")


def test_a_newcomers_first_pull_request_meets_the_pack(tmp_path):
    commands = installed.install(installed.build_wheel(tmp_path), tmp_path / "installed")
    programs = f"{Path(shutil.which('pulumi')).parent}:{Path(shutil.which('kubectl')).parent}:/usr/bin:/bin"
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("PIP_") or name in ("HOME", "PULUMI_HOME", "SSL_CERT_FILE")
    }
    env = kept | {"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}
    group, mine = (
        Repository(tmp_path / "group"),
        env | {"PATH": f"{commands}:{programs}", "PULUMI_CONFIG_PASSPHRASE": "a"},
    )
    for forge in FILES:
        run(commands / "gpuyard", "init", "--ci", forge, cwd=group.folder, env=mine)
    assert run("actionlint", group.folder / FILES["github"]).said == ""
    with (group.folder / "Pulumi.yaml").open("a") as file:
        file.write("config:\n  gpuyard:profile: policies/group.yaml\n")
    base = group.commit(
        {"policies/__main__.py": OWN_POLICY, "policies/group.yaml": "kind: kubernetes\ngpus_per_user: 2\n"}
    )
    group.git("switch", "--create", "newcomer")
    group.commit({"stacks/Pulumi.new.yaml": NEWCOMER.replace("LABELS", "")})

    run("git", "clone", group.folder, clone := tmp_path / "clone")
    (python := tmp_path / "bin/python").parent.mkdir()
    python.symlink_to(Path(sys.executable).resolve())
    workflow = yaml.safe_load((clone / FILES["github"]).read_text())
    steps = {step["name"]: step["run"] for step in workflow["jobs"]["review"]["steps"] if "run" in step}
    env |= {"PATH": f"{python.parent}:{programs}"}
    runner = (
        env
        | workflow["env"]
        | {"GITHUB_PATH": str(tmp_path / "path"), "GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(tmp_path)}
    )
    run("bash", "-ec", steps["Install gpuyard"], cwd=clone, env=runner | {"PIP_NO_COMPILE": "0"})
    runner["PATH"] = f"{(tmp_path / 'path').read_text().strip()}:{env['PATH']}"
    done = run("bash", "-ec", steps["Review"], cwd=clone, env=runner, check=False)
    comment = (tmp_path / "comment.md").read_text()
    assert (done.returncode, comment.count("**Error**"), "**Error** `team-label`" in comment) == (1, 1, True), (
        done.said + comment
    )

    (clone / "stacks/Pulumi.new.yaml").write_text(NEWCOMER.replace("LABELS", "labels: {team: a}"))
    jobs = yaml.safe_load((clone / FILES["gitlab"]).read_text())
    script = "\n".join([*jobs[".gpuyard"]["before_script"], *jobs["gpuyard"]["script"]])
    run(
        "bash",
        "-ec",
        script,
        cwd=clone,
        env=env | jobs[".gpuyard"]["variables"] | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base},
    )
    comment = (clone / "gpuyard-review.md").read_text()
    assert ("no errors" in comment, "not-previewed" in comment, "not-checked" in comment) == (True, True, False), (
        comment
    )
    assert (
        run("git", "status", "--porcelain", "--untracked-files=no", cwd=clone).stdout == " M stacks/Pulumi.new.yaml\n"
    )
