"""`gpuyard import`: a table of scripts, the round trip, and a fuzz."""

import os
import random
import re
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from gpuyard.cli.main import application
from gpuyard.findings import GpuyardError
from gpuyard.offline import render_offline, valid_plan
from gpuyard.spec.project import find_stack
from tests.support.fuzzing import awkward_text, seeded

CASES = yaml.safe_load(Path(__file__).with_name("imported_scripts.yaml").read_text())


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports scripts as s0.sh and so on, and checks and renders the result."""
    monkeypatch.chdir(tmp_path)

    def run(scripts, *options):
        names = [f"s{number}.sh" for number in range(len(scripts))]
        for name, script in zip(names, scripts, strict=True):
            Path(name).write_bytes(script if isinstance(script, bytes) else script.encode())
        done = CliRunner().invoke(application(), ["import", *names, *options], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        Path("stack.yaml").write_bytes(done.stdout_bytes)
        config = yaml.safe_load(done.stdout_bytes)["config"]
        files = render_offline(plan := valid_plan(find_stack(file=tmp_path / "stack.yaml")))
        return SimpleNamespace(
            text=done.stdout,
            plan=plan,
            notes=done.stderr,
            jobs=config["gpuyard:jobs"],
            clusters=config["gpuyard:clusters"],
            rendered={Path(path).stem: text for path, text in files.items()},
        )

    return run


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_what_a_script_becomes(imported, case):
    result = imported([case["script"]], *case.get("options", ()))
    ((name, job),), (cluster,) = result.jobs.items(), result.clusters.values()
    assert name == case.get("name", "s0")
    assert {key: job.get(key) for key in case["job"]} == case["job"]
    assert {key: cluster.get(key) for key in case.get("cluster", {})} == case.get("cluster", {})
    assert {key: getattr(result.plan.jobs[0].request, key) for key in case.get("asks", {})} == case.get("asks", {})
    for line, text in case.get("notes", {}).items():
        assert re.search(rf"(?m)^s0.sh:{line}: note: .*{re.escape(text)}", result.notes), result.notes
    assert [text for text in case.get("rendered", ()) if text not in result.rendered[name]] == []
    assert [text for text in case.get("absent", ()) if text in result.rendered[name]] == []
    assert [text for text in case.get("hidden", ()) if text in result.text + result.notes] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same(imported, encoding):
    for name in ("modules, then commands", "a command in variables, at a site"):
        saved, clean = (
            imported([text])
            for text in (CASES[name]["script"].replace("\n", "\r\n").encode(encoding), CASES[name]["script"])
        )
        assert (saved.text, saved.rendered) == (clean.text, clean.rendered)


def test_scripts_share_a_cluster_where_they_can(imported):
    line = "#SBATCH -J fit\n{}\nexport API_TOKEN={}\ntrue\n"
    scripts = [
        line.format("", "first"),
        line.format("", "second"),
        line.format("module purge", "first"),
        "#PBS -N p\nls",
    ]
    result = imported(scripts, "--ssh", "me@login")
    clusters = {name: job["cluster"] for name, job in result.jobs.items()}
    assert clusters == {"fit": "slurm", "s1": "slurm", "s2": "slurm-2", "p": "pbs"}
    assert result.clusters["slurm-2"] == {
        "kind": "slurm",
        "ssh": "me@login",
        "purge_modules": True,
        "dir": "~/gpuyard-2",
    }
    assert result.jobs["s1"]["secrets"] == ["API_TOKEN_2"]
    assert "export API_TOKEN=${API_TOKEN_2}" in result.jobs["s1"]["run"]


def test_check_names_each_placeholder(imported):
    plan = imported(["#SBATCH -t 5 --qos=<fill-me>\n#SBATCH -A YOUR_ACCOUNT\npython3 <your_script>"]).plan
    named = {
        (Path(found.file).name, found.message.split("`")[1]) for found in plan.findings if found.rule == "placeholder"
    }
    in_the_stack = {("stack.yaml", "STAND-IN"), ("stack.yaml", "STAND-IN.invalid")}
    assert named == {("s0.sh", "<fill-me>"), ("s0.sh", "<your_script>"), *in_the_stack}


def test_more_than_a_stacks_own_file_can_hold_is_imported_whole_and_works_as_an_include(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, command = [f"s{number}.sh" for number in range(3)], f"echo {'x' * 50_000}"
    for name in names:
        Path(name).write_text(f"#SBATCH -t 10\nsingularity exec /a.sif {command}\n")
    done = CliRunner().invoke(application(), ["import", *names, "--ssh", "me@login"], catch_exceptions=False)
    assert (done.exit_code, done.stderr.count("Save this as a file of `gpuyard:include`.")) == (0, 1)
    Path("jobs.yaml").write_text(done.stdout)
    Path("stack.yaml").write_text("config:\n  gpuyard:include: [jobs.yaml]\n")
    assert [job.spec.run for job in valid_plan(find_stack(file=tmp_path / "stack.yaml")).jobs] == [command] * 3


def test_nothing_is_run(imported, tmp_path):
    result = imported(
        [f"A=$(touch {tmp_path}/ran)\ntouch {tmp_path}/ran\nsingularity exec /a.sif `touch {tmp_path}/ran`"]
    )
    assert result.rendered["s0"].count(f"touch {tmp_path}/ran") == 3
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        (b"\n", [], "s0.sh:1: error .* empty"),
        (b"#!/bin/bash\n#BSUB -n 6\nls", [], "s0.sh:2: error .* LSF"),
        (b"#$ -l gpu=1\nls", [], "s0.sh:1: error .* Grid Engine"),
        (b"executable = a.sh\nrequest_gpus = 2\nqueue 3", [], "s0.sh:1: error .* HTCondor"),
        (b"#SBATCH -N1\n#SBATCH hetjob\n#SBATCH -N2\nls", [], "s0.sh:2: error .* several parts"),
        (b"ls\n\xe9", [], "s0.sh:2: error .* not UTF-8"),
        (b"ls", ["--site", "twc"], "Did you mean `twcc`"),
        (b"ls", ["--site", "nautilus"], "for Slurm or PBS"),
        (b"ls", ["--ssh", "a b"], "--ssh: .* not an SSH address"),
        (b"ls", ["--workdir", "here"], "not a full path"),
    ],
)
def test_bad_input_is_refused_with_a_fix(imported, script, options, message):
    with pytest.raises(GpuyardError, match=f"(?s){message}") as refusal:
        imported([script], *options)
    assert "fix:" in str(refusal.value)


# Bash is the judge of the round trip: both scripts run, with these in place of the cluster's programs.
STUBS = {
    "srun": 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"',
    "apptainer": 'while [ "$1" != /i/a.sif ]; do shift || exit; done; shift; exec "$@"',
    "scontrol": "echo node",
    "show": 'printf "[%s]" "$PWD" "$SEEN" "$@"',
}
VALUES = [
    "plain",
    "two  words",
    "it's",
    'a "b"',
    "$HOME",
    "${X}",
    "20.10",
    "a\\b",
    "*",
    "~/x",
    "é,:#",
    "`id`",
    "a\nb",
    "",
]
ARGUMENTS = [
    '"$A"',
    "$B",
    '"${B}x"',
    "--k=$B/$B.y",
    "'$A'",
    '"$SEEN"',
    "a\\ b",
    '"$(echo "$A")"',
    "${U:-d}",
    "~/z",
    "$((1+2))",
    '""',
]
AROUND = [
    "",
    "mkdir -p sub; cd sub",
    'if true; then B="$B"2; fi',
    "A+=' more'",
    "false",
    "B=$(echo late)",
    'export SEEN="$SEEN$B"',
]


def random_job(rng):
    """A script, and what it asks of each node."""
    nodes, gpus, each, gb, hours = (rng.randint(1, top) for top in (3, 4, 6, 64, 40))
    tasks = rng.choice([1, 1, 1, gpus])
    options = [
        rng.choice([f"-N{nodes}", f"--nodes {nodes}", f"--nodes={nodes}-{nodes}"]),
        rng.choice([f"-n {nodes * tasks}", f"--tasks-per-node={tasks}", f"--ntasks-per-no={tasks}"]),
        rng.choice(
            [f"--gres=gpu:{gpus}", f"-G {gpus * nodes}", f"--gpus-per-node={gpus}", f"--gpus-per-task={gpus // tasks}"]
        ),
        rng.choice([f"--cpus-per-gpu={each}", f"-c{each * gpus // tasks}"]),
        rng.choice([f"--mem={gb * each * gpus}G", f"--mem-per-cpu={gb * 1024}", f"--mem-per-gpu='{gb * each}gb'"]),
        rng.choice([f"-t {hours * 60}", f"--time={hours}:00:00", f"--time={hours // 24}-{hours % 24}"]),
    ]
    rng.shuffle(options)
    body = [f"A={shlex.quote(rng.choice(VALUES))}", f"{rng.choice(['', 'export '])}B={rng.choice(['b', 'b.c'])}"]
    body += [
        f"export SEEN={shlex.quote(rng.choice(VALUES))}",
        *rng.sample(AROUND, 2),
        'BOX="apptainer exec --nv /i/a.sif"',
    ]
    command = " \\\n  ".join([rng.choice(["$BOX", "$BOX", "srun $BOX"]), "show", *rng.sample(ARGUMENTS, 3)])
    if rng.random() < 0.3:
        body, command = body[:-1], command.replace("$BOX", "")
    asked = {"nodes": nodes, "gpus": gpus, "cpus": each * gpus, "memory_mib": gb * each * gpus * 1024}
    script = "\n".join(["#!/bin/bash", *(f"#SBATCH {option}" for option in options), *body, command])
    return script, asked | {"time_s": hours * 3600}


def test_the_round_trip_asks_for_the_same_and_runs_the_same(imported, tmp_path):
    for name, text in STUBS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path)}
    env |= {"SLURM_JOB_ID": "1", "SLURM_NODEID": "0", "SLURM_LOCALID": "0"}

    def output(script):
        return subprocess.run(
            ["bash", "--noprofile", "-lc", script], env=env, cwd=tmp_path, capture_output=True, text=True
        ).stdout

    rng = random.Random(os.environ.get("FUZZ_SEED", ""))
    jobs = [random_job(rng) for _ in range(int(os.environ.get("FUZZ_SIZE", 15)))]
    result = imported([script for script, _ in jobs], "--ssh", "local", "--dir", f"{tmp_path}/yard")
    for job, (script, asked) in zip(result.plan.jobs, jobs, strict=True):
        assert {key: getattr(job.request, key) for key in asked} == asked, script
        assert output(result.rendered[job.name]) == output(script) != "", script
    assert {bool(job.script) for job in result.plan.jobs} == {True, False}


@pytest.mark.parametrize(("kind", "mark", "option"), [("slurm", "#SBATCH", "wckey"), ("pbs", "#PBS", "l.note")])
def test_rendered_directives_import_as_themselves(imported, tmp_path, kind, mark, option):
    def directives(script):
        ours = r"gpuyard(-[0-9a-f]{12})+"
        return sorted(re.sub(ours, "", line) for line in script.splitlines() if line.startswith(mark))

    jobs = {}
    for number, rng in enumerate(seeded(kind)):
        keys = {"nodes": rng.randint(1, 4), "gpus": rng.randint(0, 4), "cpus": rng.randint(2, 64)}
        keys |= {"memory": f"{rng.randint(1, 9999)}{rng.choice('MG')}", "time": f"{rng.randint(1, 9999)}m"}
        keys |= rng.choice([{}, {"array": rng.randint(2, 50)}, {"mail": "me@a.invalid"}])
        text = "".join(filter(str.isprintable, awkward_text(rng, without="$~" + "'\"=" * (kind == "pbs"))))
        jobs[f"j{number}"] = keys | {"image": "/a.sif", "run": "true", "directives": {option: f"x{text}x"}}
    config = {"gpuyard:clusters": {"c": {"kind": kind, "ssh": "login"}}, "gpuyard:jobs": jobs}
    (tmp_path / "first.yaml").write_text(yaml.safe_dump({"config": config}))
    first = list(render_offline(valid_plan(find_stack(file=tmp_path / "first.yaml"))).values())
    again = imported(["\n".join([*directives(script), "true"]) for script in first])
    for before, after in zip(first, again.rendered.values(), strict=True):
        assert set(directives(after)) == set(directives(before))


SPLINTERS = [
    *"'\"`\\$(){}<>|&;#=:,~%- \t\n\x1bé",
    "$(",
    "${",
    "<<E\n",
    "&&",
    "[[",
    "done",
    "if ",
    "0",
    "9" * 30,
    "\n#PBS -l ",
    "\n#SBATCH -",
]


def mangled(rng):
    text = rng.choice(list(CASES.values()))["script"]
    for _ in range(rng.randint(1, 6)):
        at, other = rng.randrange(len(text) + 1), rng.choice(list(CASES.values()))["script"]
        insert = rng.choice([rng.choice(SPLINTERS), "", rng.choice(other.splitlines(keepends=True))])
        text = text[:at] + insert + text[at + rng.choice([0, 0, 1, 8]) :]
    return text + "\ntrue"


@pytest.mark.parametrize("site", [None, "metacentrum", "jean-zay"])
def test_any_text_gives_a_stack_that_passes(imported, site):
    rng = random.Random(f"{site}{os.environ.get('FUZZ_SEED', '')}")
    scripts = [mangled(rng) for _ in range(int(os.environ.get("FUZZ_SIZE", 15)))]
    assert len(imported(scripts, *(["--site", site] if site else [])).rendered) == len(scripts)
