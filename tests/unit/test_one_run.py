"""What one run may change of its job: keys, arguments and points."""

import json
import os

import pytest

from gpuyard.cli import one_run
from gpuyard.execution import guard
from gpuyard.execution.declaration import declaration_of
from gpuyard.execution.needs import Artifacts
from gpuyard.findings import GpuyardError
from gpuyard.offline import render_offline
from gpuyard.plan.arguments import with_arguments, with_only
from gpuyard.rules.cost import cost_of
from tests.support.awkward import VALUES
from tests.support.lab import run

SLURM = "kind: slurm, ssh: local"
SHOW = "python3 -c 'import json, sys; print(json.dumps(sys.argv[1:]))'"
WORDS = [*VALUES.values(), "a | b && c", "$1", "*", ""]


@pytest.fixture
def with_keys(one_job):
    def planned(keys, values, *cluster):
        (job,) = (plan := one_job(keys, *cluster)).jobs
        return one_run.planned(plan, job, job.cluster, values)

    return planned


def points(job):
    return [point.values for point in declaration_of(job, Artifacts()).points]


def test_keys_go_through_the_rules_and_the_cost_and_a_finding_names_its_option(with_keys):
    plan, job = with_keys(
        "gpus: 1, time: 1h, env: {A: b}", {"gpus": "2", "env.LR": "1e-4", "env.N": "007", "env.E": ""}
    )
    assert (plan.findings, job.request.cpus, cost_of(job).amount) == ([], 8, 2 * 58)
    assert job.spec.env == {"A": "b", "LR": "1e-4", "N": "007", "E": ""}
    (finding,) = with_keys("gpus: 1, time: 1h", {"cpus": "5"})[0].findings
    assert str(finding).startswith("--set cpus: error [cpus-per-gpu]")


def test_lists_removals_and_a_swept_variable(with_keys):
    _, job = with_keys(
        "sweep: {A: [1, 2], B: [3]}, modules: a", {"env.A": "0.50", "sweep.B": "[1e-4, 1.0]", "modules": ""}, SLURM
    )
    assert (points(job), job.spec.modules) == ([{"A": "0.50", "B": "1e-4"}, {"A": "0.50", "B": "1.0"}], ())
    for values in ({"sweep.A": "[2, 3]"}, {"sweep": "{A: [2, 3]}"}):
        plan, job = with_keys("env: {A: 1, B: 1}", values, SLURM)
        assert (plan.findings, points(job), job.env) == ([], [{"A": "2"}, {"A": "3"}], {"B": "1"})
    with pytest.raises(GpuyardError, match="`sweep` is not a mapping"):
        with_keys("sweep: [{A: 1}]", {"sweep.A": "2"}, SLURM)


@pytest.mark.parametrize(
    "command",
    [
        SHOW,
        f"{SHOW} # $1\n",
        f"# a\n{SHOW} \\\n 2>&1",
        f'true\n{SHOW} "$@" | cat',
        f'f() {{ {SHOW} "$@"; }}; f "${{@}}"',
    ],
)
def test_arguments_stay_text(one_job, command, tmp_path):
    (job,) = one_job(f"run: {json.dumps(command)}", SLURM).jobs
    job = with_arguments(job, WORDS)
    text = "\n".join([*guard.preparation(job), guard.guarded(job.spec.run)])
    for program in ("bash", "dash"):
        assert json.loads(run(program, "-ec", text, env=os.environ | {"GPUYARD_LIVE": str(tmp_path)}).stdout) == WORDS


@pytest.mark.parametrize("command", ["a | tee log", "cd x && a", "a\nb", "(a)", "a; awk '{print $1}'"])
def test_arguments_are_never_lost_or_given_to_the_wrong_command(one_job, command):
    with pytest.raises(GpuyardError, match=r'Write "\$@"'):
        with_arguments(one_job(f"run: {json.dumps(command)}", SLURM).jobs[0], ["--x"])


def test_a_list_of_points_with_defaults_and_numbers_as_they_are_written(one_job):
    plan = one_job(
        "env: {BS: 8, WD: 0.00001}, sweep: [{LR: 1e-4}, {LR: 1e-4, BS: 64}, {LR: 1.0}], max_parallel: 2", SLURM
    )
    (job,) = plan.jobs
    expected = [{"BS": "8", "LR": "1e-4"}, {"BS": "64", "LR": "1e-4"}, {"BS": "8", "LR": "1.0"}]
    assert (plan.findings, points(job), job.env) == ([], expected, {"WD": "0.00001"})
    assert "#SBATCH --array=0-2%2" in render_offline(plan)["c/train.sh"]
    assert points(with_only(job, [2])) == expected[2:]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("sweep: [{A: 1}, {B: 2}]", "point 0 has no B"),
        ("sweep: [1, 2]", "not a list of points"),
        ("sweep: []", "not a list of points"),
        ("sweep: [{A: 1}, {A: 1}]", "a point twice"),
        ("sweep: [{A: 3.10}]", 'Quote it: "3.10"'),
        ("max_parallel: 2", "it has no points"),
        ("even_if_failed: true", "comes after no job"),
    ],
)
def test_faulty_sweeps(one_job, keys, said):
    (finding,) = one_job(keys, SLURM).findings
    assert (finding.line, said in str(finding)) == (5, True)


def test_a_record_holds_no_token(with_keys, tmp_path):
    (tmp_path / ".env").write_text("API_KEY=from-the-file\n")
    token = "hf_" + "a" * 30
    _, job = with_keys(
        f"env_file: .env, run: 'curl https://me:hunter2@a.invalid {token}'", {"env.DB_PASSWORD": "typed-here"}, SLURM
    )
    stored = declaration_of(with_arguments(job, [f"--token={token}"]), Artifacts()).stored()
    assert [secret for secret in ("from-the-file", "hunter2", token, "typed-here") if secret in stored] == []
    assert "API_KEY" in stored
