""".env files as people write them. What a variable holds is asked of a real shell."""

import subprocess
from pathlib import Path

import pytest

from gpuyard import shell
from gpuyard.offline import render_offline

SLURM = "kind: slurm, ssh: h"


@pytest.fixture
def with_file(one_job):
    def plan(text, keys="", cluster=SLURM, encoding="utf-8"):
        Path(".env").write_bytes(text.encode(encoding))
        return one_job(", ".join(filter(None, ["env_file: .env", keys])), cluster)

    return plan


def value_of_a(plan):
    assert plan.findings == []
    script = "\n".join([*shell.exports(plan.jobs[0].env), 'printf %s "$A"'])
    return subprocess.check_output(["/bin/sh", "-uc", script], env={"HOME": "/home/me"}, text=True)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A=1", "1"),
        ("  export A = two words  \n", "two words"),
        ("# A=0\n\nA=1 # why\n", "1"),
        ("A=#fff", "#fff"),
        ("A= # none\n", ""),
        ("A=\nB=1", ""),
        ("A=x=y", "x=y"),
        ('A="a # b" # c', "a # b"),
        ('A="it\'s \\"so\\""', 'it\'s "so"'),
        ('A="one\ntwo"\n', "one\ntwo"),
        ('A="one\\ntwo"', "one\ntwo"),
        ("A='$HOME ${HOME} $(id) \\n'", "$HOME ${HOME} $(id) \\n"),
        ("A=$HOME/x:${HOME}y", "/home/me/x:/home/mey"),
        ('A="\\$HOME \\${HOME} 5$"', "$HOME ${HOME} 5$"),
        ("A=~/cache", "/home/me/cache"),
        ('A="~/cache"', "~/cache"),
        ("Z=1\nA=$Z$Z", "11"),
        ("A=1\nA=2", "2"),
        ("A=$HOME\nA=$A:/more", "/home/me:/more"),
        ("A=`id`; é", "`id`; é"),
    ],
)
def test_a_value(with_file, text, value):
    assert value_of_a(with_file(text)) == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_as_any_editor_saves_it(with_file, encoding, newline):
    text = 'B=é\n# note\nA="$B\nnext"\n'.replace("\n", newline)
    assert value_of_a(with_file(text, encoding=encoding)) == "é\nnext"


@pytest.mark.parametrize(
    "line", ["hunter2", "A: hunter2", "1A=hunter2", 'A="hunter2', "A=$(hunter2)", "A=${B:-hunter2}"]
)
def test_a_bad_line_is_named_and_not_shown(with_file, line):
    (finding,) = with_file(f"B=1\n\n# note\n\n{line}\n").findings
    assert (finding.severity, finding.file, finding.line, "hunter2" in str(finding)) == ("error", ".env", 5, False)


def test_a_missing_file(one_job):
    assert [(f.rule, f.line) for f in one_job("env_file: .env", SLURM).findings] == [("missing-file", 5)]


def test_env_wins_over_later_files_over_earlier_ones_over_the_cluster(one_job):
    Path("one").write_text("A=one\nB=one\nC=one")
    Path("two").write_text("A=two\nB=two")
    plan = one_job("env_file: [one, two], env: {A: own}", SLURM + ", env: {C: cluster, D: cluster}")
    assert plan.jobs[0].env == {"A": "own", "B": "two", "C": "one", "D": "cluster"}


def test_a_nodes_own_variables_are_left_out(with_file):
    plan = with_file("A=1\nNODE_RANK=0")
    assert ([(f.severity, f.line) for f in plan.findings], plan.jobs[0].env) == ([("warning", 2)], {"A": "1"})


@pytest.mark.parametrize("cluster", [SLURM, "kind: pbs, ssh: h", "kind: podman, hosts: h"])
def test_secrets_stay_out_of_scripts(with_file, cluster):
    names = ["HF_TOKEN", "wandb_api_key", "PGPASSWORD", "SECRET_KEY_BASE", "GITHUB_PAT", "LISTED"]
    text = "".join(f"{name}=hunter2\n" for name in names) + "DATABASE=postgres://me:${PGPASSWORD}@db/x\n"
    plain = {"MAX_TOKENS": "5", "TOKENIZERS_PARALLELISM": "false", "SSH_KEY": "${HOME}/key", "EMPTY_TOKEN": ""}
    plan = with_file(
        text + "".join(f"{k}={v}\n" for k, v in plain.items()), "secrets: LISTED, image: 'python:3'", cluster
    )
    assert (plan.findings, plan.jobs[0].env) == ([], plain)
    assert plan.jobs[0].secret_values({}) == dict.fromkeys(names, "hunter2") | {
        "DATABASE": "postgres://me:hunter2@db/x"
    }
    assert "hunter2" not in str(render_offline(plan)) + repr(plan)


def test_secrets_stay_out_of_manifests(one_server):
    Path(".env").write_text("HF_TOKEN=hunter2\nA=seen")
    (text,) = render_offline(one_server("env_file: .env", "domain: x.org")).values()
    assert ("HF_TOKEN" in text, "hunter2" in text, "seen" in text) == (True, False, True)


def test_a_secret_with_a_dollar_keeps_it_and_says_so(with_file):
    plan = with_file("PASSWORD=pa$word")
    assert [(f.rule, "$word" in str(f)) for f in plan.findings] == [("unexpanded-value", False)]
    assert plan.jobs[0].secret_values({}) == {"PASSWORD": "pa$word"}
