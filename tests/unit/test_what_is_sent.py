"""What is sent is what the user sees, and what would be misread is named. Each such finding only warns."""

import pytest

from gpuyard.plan.code import read_tree
from gpuyard.spec.env_file import read_env_file
from tests.support.lab import run

SLURM = "kind: slurm, ssh: local"


def write(top, **files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def warnings(plan):
    assert {finding.severity for finding in plan.findings} <= {"warning"}
    return [str(finding) for finding in plan.findings]


def test_in_a_repository_the_files_are_those_that_git_sees(tmp_path):
    names = ["forced.bin", "ignored.bin", "excluded", "new", "deleted", "inner/a", "inner/b.bin", "data/set"]
    write(tmp_path, **dict.fromkeys(names, ""), **{".gitignore": "*.bin\n/data\n"})
    for folder in (tmp_path, tmp_path / "inner"):
        run("git", "init", folder)
    write(tmp_path, **{".git/info/exclude": "excluded\n"})
    run("git", "add", "-f", "forced.bin", "deleted", cwd=tmp_path)
    (tmp_path / "deleted").unlink()
    assert list(read_tree(tmp_path, tmp_path).files) == [".gitignore", "forced.bin", "inner/a", "inner/b.bin", "new"]
    assert list(read_tree(tmp_path / "data", tmp_path).files) == ["set"]


@pytest.mark.parametrize("has_git", [False, True])
def test_the_projects_own_files_are_not_code(tmp_path, has_git):
    own = {
        "Pulumi.yaml": "name: p\nstackConfigDir: stacks",
        "stacks/Pulumi.a.yaml": "config: {'gpuyard:include': jobs.yaml}",
        "jobs.yaml": "jobs: {}",
        "__main__.py": "from gpuyard.resources import declare_stack",
        "policies/PulumiPolicy.yaml": "",
        "schemas/stack.json": "",
        ".state/a": "",
    }
    users = ["policies/__main__.py", "policies/greedy.py", "schemas/mine.json", "train.py"]
    write(tmp_path, **own, **dict.fromkeys(users, ""))
    if has_git:
        run("git", "init", tmp_path)
    assert list(read_tree(tmp_path, tmp_path).files) == users
    assert "jobs.yaml" in read_tree(tmp_path, tmp_path, as_format_1=True).files


def test_a_link_that_would_be_dead_is_named(one_job, tmp_path):
    write(tmp_path, **{"common/a.py": "", "src/own.py": ""})
    for name, target in {"common": "../common", "fine": "own.py", "theirs": "/only/on/the/cluster"}.items():
        (tmp_path / "src" / name).symlink_to(target)
    (said,) = warnings(one_job("code: src", SLURM))
    assert "common is a link to ../common, which is not sent" in said


def test_an_ignored_file_that_the_job_seems_to_need_is_named_and_an_output_is_not(one_job, tmp_path):
    program = "import local\nopen('vocab.txt')\nopen('out.txt', 'w')\ntorch.save(m, 'model.pt')"
    ignored = ["data/a.csv", "local.py", "vocab.txt", "out.txt", "model.pt", "log", "runs/a", "unused"]
    write(tmp_path / "src", **{"train.py": program, ".gitignore": "\n".join(ignored)}, **dict.fromkeys(ignored, ""))
    said = warnings(one_job("code: src, run: 'python train.py --data=data/a.csv --out-dir runs | tee log'", SLURM))
    assert [line.split("need ")[1].split(",")[0] for line in said] == ["data/a.csv", "local.py", "vocab.txt"]


@pytest.mark.parametrize(
    ("line", "value"), [("pa$$word", "pa$$word"), ('"a$$$b"', "a$$$b"), ("a\\$b$HOME", "a$b${HOME}")]
)
def test_two_dollars_in_a_env_file_are_text(tmp_path, line, value):
    write(tmp_path, env=f"X={line}\n")
    assert read_env_file(tmp_path / "env", {})["X"].value == value


@pytest.mark.parametrize(("style", "count"), [("", 1), (">", 1), ("|", 0)])
def test_a_backslash_at_the_end_of_a_folded_line(plan_of, style, count):
    job = f"gpuyard:jobs:\n  a:\n    run: {style}\n      python a.py my\\ file ' \\ ' \\\n      --lr 1"
    assert ["[folded-line]" in said for said in warnings(plan_of(f"gpuyard:clusters: {{c: {{{SLURM}}}}}\n{job}"))] == [
        True
    ] * count


@pytest.mark.parametrize(
    ("keys", "cluster", "fix"),
    [
        ("gpus: 'gpu:2'", SLURM, "Write `gpus: 2`."),
        ("directives: {exclusive: no}", SLURM, "Write `exclusive: false`."),
        (
            "gpus: 1",
            f"{SLURM}, queues: {{q: {{node: {{gpus: 8, cpus: 32, memory: 256GB}}}}}}",
            "`cpus: 4` and `memory: 32GB`",
        ),
    ],
)
def test_values_that_would_be_misread(one_job, keys, cluster, fix):
    assert any(fix in said for said in warnings(one_job(keys, cluster)))


def test_sections_nested_below_gpuyard(plan_of):
    (said,) = warnings(plan_of("gpuyard:\n  jobs: {a: {run: x}}"))
    assert (said.startswith("stack.yaml:2:"), "Write `gpuyard:jobs:`" in said) == (True, True)
