"""`gpuyard touched` and `gpuyard review`, on real repositories and with no cluster."""

import json
import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gpuyard.cli.main import application
from tests.support.lab import REPOSITORY, eventually
from tests.support.repository import Repository

JOB = "gpus: 1, time: 1h, run: python train.py"
CLUSTER = "site: twcc, account: x"


def stack(job="image: /a.sif", cluster=CLUSTER, more=""):
    return f"config:\n  gpuyard:clusters:\n    c: {{{cluster}}}\n  gpuyard:jobs:\n    train: {{{JOB}, {job}}}\n{more}"


def with_image(keys):
    return stack("image: own", more=f"  gpuyard:images:\n    own: {{{keys}}}\n")


PLAIN = {
    "Pulumi.yaml": "name: gpu\nruntime: python\nstackConfigDir: stacks\nbackend: {url: 'file://.state'}\n",
    "__main__.py": "from gpuyard.resources import declare_stack\nfrom ours import extras\n",
    "policies/__main__.py": "",
    "stacks/Pulumi.plain.yaml": stack(),
}
EVERY_WAY = PLAIN | {
    "ours/extras.py": "from . import more\n",
    "ours/more.py": "",
    "stacks/Pulumi.include.yaml": "config:\n  gpuyard:include: [shared/outer.yaml]\n",
    "shared/outer.yaml": "include: [shared/inner.yaml]\n",
    "shared/inner.yaml": stack(),
    "stacks/Pulumi.profile.yaml": stack(cluster="site: shared/site.yaml"),
    "shared/site.yaml": "kind: slurm\nssh: login\n",
    "stacks/Pulumi.context.yaml": with_image("context: image"),
    "image/Dockerfile": "FROM python:3.12\nCOPY . /\n",
    "image/.dockerignore": "*.md\n",
    "image/data.txt": "",
    "image/notes.md": "",
    "stacks/Pulumi.definition.yaml": with_image("definition: sif/own.def"),
    "sif/own.def": "Bootstrap: docker\nFrom: python:3.12\n%files\n  tool.sh /tool\n",
    "sif/tool.sh": "",
    "stacks/Pulumi.pip.yaml": with_image("from: 'python:3.12', requirements: [pip/gpu/all.txt]"),
    "pip/gpu/all.txt": "-r ../base.txt\n",
    "pip/base.txt": "numpy\n",
    "stacks/Pulumi.venv.yaml": stack("image: /a.sif, venv: {requirements: [requirements.txt]}"),
    "requirements.txt": "numpy\n",
    "stacks/Pulumi.env.yaml": stack("image: /a.sif, env_file: job.env"),
    "job.env": "A=1\n",
    "stacks/Pulumi.code.yaml": stack("image: /a.sif, code: src"),
    "src/train.py": "",
    "src/old.py": "",
}
ALL = ["code", "context", "definition", "env", "include", "pip", "plain", "profile", "venv"]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    made = Repository(tmp_path / "clone")
    made.commit(PLAIN)
    monkeypatch.chdir(made.folder)
    return made


def gpuyard(*arguments, status=0):
    result = CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def touched(base="HEAD~"):
    return {found.pop("name"): found for found in json.loads(gpuyard("touched", "--base", base, "--json"))["stacks"]}


def review(*options, status=0):
    return gpuyard("review", "--base", "HEAD~", *(options or ["--offline"]), status=status)


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"stacks/Pulumi.plain.yaml": stack("image: /b.sif")}, ["plain"]),
        ({"shared/inner.yaml": "{"}, ["include"]),
        ({"shared/inner.yaml": None}, ["include"]),
        ({"shared/site.yaml": "kind: nonsense\n"}, ["profile"]),
        ({"image/Dockerfile": "FROM python:3.13\n"}, ["context"]),
        ({"image/new file é.txt": ""}, ["context"]),
        ({"image/.dockerignore": ""}, ["context"]),
        ({"image/notes.md": "ignored by the build"}, []),
        ({"sif/tool.sh": "true"}, ["definition"]),
        ({"pip/base.txt": "scipy\n"}, ["pip"]),
        ({"requirements.txt": "scipy\n"}, ["venv"]),
        ({"job.env": "A=2\n"}, ["env"]),
        ({"src/old.py": None}, ["code"]),
        # Git still sees a file that it tracks.
        ({".gitignore": "old.py\n"}, []),
        ({"README.md": "words", "src2/train.py": ""}, []),
        ({"policies/new.py": ""}, ALL),
        ({"ours/more.py": "pass"}, ALL),
        ({"components/notes.txt": ""}, ALL),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_change_touches_the_stacks_that_are_made_from_it(repository, change, names):
    repository.commit(EVERY_WAY)
    repository.commit(change)
    assert list(touched()) == names


def test_what_the_base_gained_since_is_not_the_changes_and_what_is_uncommitted_is(repository):
    repository.git("branch", "mine")
    repository.commit({"stacks/Pulumi.theirs.yaml": stack()})
    repository.git("switch", "mine")
    repository.write({"stacks/Pulumi.new.yaml": stack()})
    assert touched("main") == {"new": {"status": "added", "through": ["its file (`stacks/Pulumi.new.yaml`)"]}}
    assert repository.git("status", "--porcelain") == "?? stacks/Pulumi.new.yaml"


def test_code_in_a_submodule(repository, tmp_path):
    library = Repository(tmp_path / "library")
    library.commit({"a.py": "1"})
    repository.git("submodule", "add", str(library.folder), "lib")
    repository.commit({"stacks/Pulumi.plain.yaml": stack("image: /a.sif, code: lib")})
    library.commit({"a.py": "2"})
    repository.git("submodule", "update", "--remote")
    repository.commit()
    comment = review()
    assert ("Through the code of `train` (`lib/a.py`)" in comment, "</code>: changed" in comment) == (True, True)


def test_a_base_that_the_clone_lacks_gets_its_cause_and_fix(repository):
    error = CliRunner().invoke(application(), ["touched", "--base", "origin/gone"]).exception
    assert ("`origin/gone`" in error.cause, "fetch-depth: 0" in error.fix) == (True, True)


def test_a_renamed_stack_is_one_added_and_one_deleted(repository):
    repository.commit({"stacks/Pulumi.plain.yaml": None, "stacks/Pulumi.new.yaml": stack()})
    added, deleted = review().split("### `plain`: deleted")
    assert "### `new`: added" in added
    assert "| `train@c` | - | 58.00 NTD | +58.00 NTD |" in added
    assert "| `train@c` | 58.00 NTD | - | -58.00 NTD |" in deleted
    assert "run `pulumi destroy -s plain` before merging" in deleted


def test_an_error_fails_and_is_annotated_from_the_top_of_the_repository(repository, monkeypatch, tmp_path):
    repository.commit({f"infra/{name}": text for name, text in PLAIN.items()})
    repository.commit({"infra/stacks/Pulumi.plain.yaml": stack("image: /a.sif, cpus: 5")})
    monkeypatch.chdir("infra/stacks")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary.md"))
    printed = review("--github", status=1)
    assert printed.startswith("::error file=infra/stacks/Pulumi.plain.yaml,line=5,title=gpuyard%3A cpus-per-gpu::")
    assert "+#SBATCH --cpus-per-task=5" in summary.read_text()
    assert "It would stop at the same errors." in summary.read_text()


def test_a_stack_that_cant_be_read_claims_no_saving_and_its_repair_passes(repository):
    repository.commit({"stacks/Pulumi.plain.yaml": "config: {"})
    assert "| `train@c` | 58.00 NTD | - | unknown |" in review(status=1)
    repository.commit({"stacks/Pulumi.plain.yaml": stack()})
    assert "| `train@c` | - | 58.00 NTD | unknown |" in review()


def test_a_waiver_is_shown_though_the_change_is_elsewhere(repository):
    waived = "image: /a.sif, cpus: 5, waive: {cpus-per-gpu: agreed with the site}"
    repository.commit({"stacks/Pulumi.plain.yaml": stack(waived)})
    repository.commit({"policies/new.py": ""})
    place = "`stacks/Pulumi.plain.yaml:5`"
    assert f"- Waiver of `cpus-per-gpu` for job `train` at {place}: agreed with the site\n" in review()


def test_a_changed_context_names_its_image(repository):
    repository.commit(EVERY_WAY)
    repository.commit({"image/data.txt": "more"})
    assert "Images to build again: `own`" in review()


def test_an_env_file_that_git_ignores_is_left_out_and_one_that_is_just_missing_is_an_error(repository):
    repository.commit({".gitignore": ".env\n", "stacks/Pulumi.plain.yaml": stack("image: /a.sif, env_file: .env")})
    shutil.rmtree("policies")
    comment = review("--timeout", 5)
    assert "edits the policy pack that judges it" in comment
    assert ("- The variables of `.env`." in comment, "This runner has no `.env`." in comment) == (True, True)
    repository.commit({".env": "A=1\n", "policies/new.py": ""})
    assert "Unchanged: `c/train.sh`" in review()
    repository.commit({"stacks/Pulumi.plain.yaml": stack("image: /a.sif, env_file: typo.env")})
    assert "**Error** `missing-file`" in review(status=1)


def test_no_output_shows_a_secret_of_either_side(repository, monkeypatch, tmp_path):
    hidden = ["hf_" + "a" * 30, "old-typed-password", "of-the-file", "of-the-runner", "after_a_quote"]
    monkeypatch.setenv("WANDB", "of-the-runner")
    repository.commit({"stacks/Pulumi.plain.yaml": stack("image: /a.sif, env: {DB_PASSWORD: old-typed-password}")})
    env = f"""{{A: {hidden[0]}, B: x-of-the-file, C: of-the-runner, MY_SECRET: "it's after_a_quote"}}"""
    job = f"image: /a.sif, env: {env}, secrets: [WANDB], env_file: a.env, waive: {{moving-tag: see of-the-file}}"
    repository.commit({"stacks/Pulumi.plain.yaml": stack(job), "a.env": "API_KEY=of-the-file\n"})
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    files = ("--out", tmp_path / "comment", "--code-quality", tmp_path / "report")
    shown = review("--offline", "--github", *files, status=1)
    shown += "".join((tmp_path / name).read_text() for name in ("summary", "comment", "report"))
    assert "+export B=x-[secret]" in shown
    assert [secret for secret in hidden if secret in shown] == []


def test_a_change_to_gpuyard_itself_is_compared_with_the_bases_gpuyard(repository):
    own = repository.folder / "components/gpuyard"
    shutil.copytree(REPOSITORY / "components/gpuyard", own, ignore=shutil.ignore_patterns("__pycache__"))
    profile = (own / "sites/twcc.yaml").read_text()
    repository.commit({"components/gpuyard/sites/twcc.yaml": profile.replace("per_gpu_hour: 58", "per_gpu_hour: 50")})
    repository.commit({"components/gpuyard/sites/twcc.yaml": profile})
    assert "| `train@c` | 50.00 NTD | 58.00 NTD | +8.00 NTD |" in review()


@pytest.fixture
def pulumi(repository, tmp_path, monkeypatch):
    """Puts a `pulumi` on PATH whose state has these resources, and whose preview is this shell."""
    repository.commit({"policies/new.py": ""})

    def install(resources, preview):
        (program := tmp_path / "pulumi").write_text(
            f"#!/bin/bash\ncase $3 in stack) echo '{json.dumps({'deployment': {'resources': resources}})}';;\n"
            f"preview) {preview};; esac\n"
        )
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


def test_a_stack_with_nothing_deployed_is_previewed_only_offline(pulumi, tmp_path):
    pulumi([{"custom": False}], f'echo "$GPUYARD_OFFLINE_PREVIEW $KUBECONFIG" >>{tmp_path}/previews')
    assert "Nothing of it is deployed." in review("--timeout", 60)
    assert set((tmp_path / "previews").read_text().splitlines()) == {"1 /dev/null"}


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="plugins are found through /proc")
def test_a_preview_that_hangs_is_ended_with_its_plugins_and_left_out(pulumi, tmp_path):
    pulumi([{"custom": True}], f"trap '' INT; set -m; sleep 600 & echo $! >{tmp_path}/pid; wait")
    assert "It was stopped after 2 s." in review("--timeout", 2)
    command_line = Path("/proc", (tmp_path / "pid").read_text().strip(), "cmdline")
    eventually(lambda: not command_line.exists() or not command_line.read_bytes())


def test_a_preview_that_fails_for_no_known_reason_is_an_error(pulumi):
    pulumi([{"custom": True}], "echo 'error: out of cheese' >&2; exit 255")
    assert "`pulumi preview` failed: out of cheese" in review("--timeout", 60, status=1)


GROUP = "kind: kubernetes\ndomain: a.org\ngpus_per_user: 2\ncharging: {unit: EUR, per_gpu_hour: 3}\n"


def member(cluster="", service="gpus: 1", time="10m"):
    return f"""config:
  gpuyard:clusters:
    c: {{site: group.yaml, {cluster}}}
  gpuyard:services:
    llm: {{image: "a:1", run: x, {service}}}
  gpuyard:jobs:
    train: {{image: "a:1", run: x, time: {time}}}
"""


@pytest.mark.parametrize(
    ("change", "words", "status"),
    [
        ({"stacks/Pulumi.m.yaml": member("gpus_per_user: 8")}, "cluster `c` is raised: `gpus_per_user: 2 -> 8`", 1),
        ({"group.yaml": GROUP.replace("gpus_per_user: 2", "")}, "`gpus_per_user: 2 -> none`", 1),
        ({"stacks/Pulumi.m.yaml": member("unconfirmed: '*'")}, "`unconfirmed: none -> *`", 1),
        (
            {"stacks/Pulumi.new.yaml": member("gpus_per_user: 8")},
            "overrides its site's profile: `gpus_per_user: 2 -> 8`",
            1,
        ),
        ({"stacks/Pulumi.m.yaml": member("waive: {quota: why not}")}, "now waives `quota`: why not", 1),
        ({"stacks/Pulumi.m.yaml": member(service="public: true")}, "`llm` becomes public, with nothing to guard it", 0),
        ({"stacks/Pulumi.m.yaml": member("gpus_per_user: 1")}, None, 0),
    ],
)
def test_what_gives_way_comes_first_and_fails_a_strict_review(repository, change, words, status):
    repository.commit({"group.yaml": GROUP, "stacks/Pulumi.m.yaml": member(), "policies/__main__.py": None})
    Path("policies").rmdir()
    repository.commit(change)
    first, _, rest = review("--offline", "--strict", status=status).partition("**Findings**")
    assert (words in first) if words else "Limits and exposure" not in first + rest


def test_it_leads_with_gpus_keys_and_the_hourly_cost(repository):
    repository.commit({"group.yaml": GROUP, "stacks/Pulumi.m.yaml": member()})
    repository.commit({"stacks/Pulumi.m.yaml": member(service="gpus: 2", time="20m")})
    comment = review("--offline", "--strict", status=1)
    parts = [
        "**GPUs held:** **1 -> 2** by notebooks and services.",
        "`not-checked` at `stacks/Pulumi.m.yaml`: The policy pack did not run.",
        "- `jobs.train`: `time: 10m -> 20m`",
        "| `llm@c` | 3.00 EUR | 6.00 EUR | +3.00 EUR |",
        "<details><summary><code>c/llm.yaml",
    ]
    assert sorted(parts, key=comment.index) == parts
