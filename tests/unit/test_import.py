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
        files = render_offline(valid_plan(find_stack(file=tmp_path / "stack.yaml")))
        return SimpleNamespace(
            text=done.stdout,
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
    for line, text in case.get("notes", {}).items():
        assert re.search(rf"(?m)^s0.sh:{line}: note: .*{re.escape(text)}", result.notes), result.notes
    assert [text for text in case.get("rendered", ()) if text not in result.rendered[name]] == []
    assert [text for text in case.get("hidden", ()) if text in result.text + result.notes] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same(imported, encoding):
    script = CASES["a command in variables, at a site"]["script"]
    assert imported([script.replace("\n", "\r\n").encode(encoding)]).text == imported([script]).text


def test_scripts_share_a_cluster_where_they_can(imported):
    line = "#SBATCH -J fit\nexport API_TOKEN={}\nsingularity exec {} /a.sif true\n"
    scripts = [line.format("first", ""), line.format("second", ""), line.format("first", "--fakeroot"), "#PBS -N p\nls"]
    result = imported(scripts, "--ssh", "me@login")
    assert {name: job["cluster"] for name, job in result.jobs.items()} == {
        "fit": "slurm",
        "s1": "slurm",
        "s2": "slurm-2",
        "p": "pbs",
    }
    assert result.clusters["slurm-2"] == {
        "kind": "slurm",
        "ssh": "me@login",
        "runtime_options": ["--fakeroot"],
        "dir": "~/gpuyard-2",
    }
    assert (result.jobs["s1"]["secrets"], result.jobs["s1"]["env"]) == (
        ["API_TOKEN_2"],
        {"API_TOKEN": "${API_TOKEN_2}"},
    )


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
    assert result.jobs["s0"]["setup"].count("touch") == 3
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        (b"\n", [], "s0.sh:1: error .* empty"),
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
    """A script, and the directives that ask for the same."""
    nodes, gpus, each, gb, hours = (rng.randint(1, top) for top in (3, 4, 6, 64, 40))
    tasks = rng.choice([1, gpus])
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
    command = " \\\n  ".join(
        ["srun", rng.choice(["$BOX", "apptainer exec /i/a.sif"]), "show", *rng.sample(ARGUMENTS, 4)]
    )
    asked = {"nodes": nodes, "ntasks-per-node": tasks, "cpus-per-task": each * gpus // tasks, "gres": f"gpu:{gpus}"}
    asked |= {"mem": f"{gb * each * gpus}G", "time": f"{hours:02}:00:00"}
    script = "\n".join(["#!/bin/bash", *(f"#SBATCH {option}" for option in options), *body, command])
    return script, {f"#SBATCH --{name}={value}" for name, value in asked.items()}


def test_the_round_trip_asks_for_the_same_and_runs_the_same(imported, tmp_path):
    for name, text in STUBS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path)}
    env |= {"SLURM_JOB_ID": "1", "SLURM_NODEID": "0", "SLURM_LOCALID": "0"}

    def output(script):
        return subprocess.run(["bash", "-c", script], env=env, cwd=tmp_path, capture_output=True, text=True).stdout

    rng = random.Random(os.environ.get("FUZZ_SEED", ""))
    jobs = [random_job(rng) for _ in range(int(os.environ.get("FUZZ_SIZE", 15)))]
    result = imported([script for script, _ in jobs], "--ssh", "local", "--dir", f"{tmp_path}/yard")
    for number, (script, directives) in enumerate(jobs):
        rendered = result.rendered[f"s{number}"]
        assert directives <= set(rendered.splitlines()), script
        assert output(rendered) == output(script) != "", script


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
    again = imported(["\n".join([*directives(script), "apptainer exec /a.sif true"]) for script in first])
    for before, after in zip(first, again.rendered.values(), strict=True):
        assert directives(after) == directives(before)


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
