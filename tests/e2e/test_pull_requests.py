"""The steps of the two CI files, read from the YAML and run in fresh clones of a two-commit repository."""

import json
import os
import re
import secrets
import select
import socket
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.forge import TOKEN, running_forge
from tests.support.lab import REPOSITORY, SIF, run, ssh
from tests.support.project import Project
from tests.support.repository import Repository

WORKFLOW = REPOSITORY / ".github/workflows/review.yml"
SECRET, FILE_SECRET = "correct-horse-battery", "staple-of-the-env-file"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """`main` is deployed. The branch `longer` doubles a job's time, and pastes a secret into its command."""
    folder = f"/work/alice/t{secrets.token_hex(4)}"
    project = Project(tmp_path_factory.mktemp("origin") / "project", as_the_checkout=True)
    job = {"image": SIF, "gpus": 1, "time": "2h"}
    train = job | {"run": "python train.py", "secrets": ["HF_TOKEN"], "env_file": ".env"}
    project.write(".env", f"DB_PASSWORD={FILE_SECRET}\n")
    project.write(".gitignore", ".venv\n.state\n__pycache__\n")
    project.declare(
        clusters={"hpc": {"site": "twcc", "ssh": "gpuyard-lab", "account": "lab", "dir": folder}},
        jobs={"train": train, "evaluate": job | {"run": "python evaluate.py"}},
    )
    project.set_secret("HF_TOKEN", SECRET)
    project.save()
    repository = Repository(project.folder)
    project.base = repository.commit()
    project.up()
    repository.git("switch", "--create", "longer")
    train |= {"time": "4h", "env": {"CACHE": "~/cache"}, "run": f"python train.py --db {FILE_SECRET} | tee '```'"}
    project.save()
    repository.commit()
    yield project
    ssh(f"chmod -R u+rwx {folder}; rm -rf {folder}")


@pytest.fixture
def credentials(origin):
    """What a team gives its CI system."""
    lab = Path(os.environ["GPUYARD_SSH_CONFIG"]).parent
    return {
        "PULUMI_BACKEND_URL": f"file://{origin.folder}/.state",
        "PULUMI_CONFIG_PASSPHRASE": os.environ["PULUMI_CONFIG_PASSPHRASE"],
        "GPUYARD_CI_SSH_KEY": (lab / "alice").read_text().strip(),
        "GPUYARD_CI_KNOWN_HOSTS": (lab / "known_hosts").read_text(),
        "GPUYARD_CI_SSH_CONFIG": _ssh_config(2222),
    }


def _ssh_config(port):
    return f"Host gpuyard-lab\n HostName 127.0.0.1\n Port {port}\n User alice\n IdentitiesOnly yes"


class Runner:
    """It has the programs that the CI files install, and none of the lab's variables."""

    def __init__(self, origin, folder, forge):
        self.clone, self.temp, self.forge, self.base = folder / "clone", folder, forge, origin.base
        run("git", "clone", origin.folder, self.clone)
        (self.clone / ".venv").symlink_to(sys.prefix)
        (self.clone / ".state").mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "1"}

    def shell(self, script, variables):
        return run("bash", "-e", "-c", script, cwd=self.clone, env=self.env | variables, check=False)

    def github(self, given, source="team/gpu"):
        """The results of the steps that ran, by name."""
        contexts = {"github.repository": "team/gpu", "github.event.pull_request.head.repo.full_name": source}
        values = {f"secrets.{name}": value for name, value in given.items()} | {"github.token": TOKEN}
        variables = self.forge.github_variables(self.temp) | {"GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(self.temp)}
        variables["GITHUB_STEP_SUMMARY"] = str(self.temp / "summary.md")
        done = {}
        for job in yaml.safe_load(WORKFLOW.read_text())["jobs"].values():
            for step in job["steps"] if _holds(job.get("if"), contexts) else ():
                if "run" in step and not step["name"].startswith("Install") and _holds(step.get("if"), contexts):
                    own = {name: values.get(text.strip("${ }"), "") for name, text in step.get("env", {}).items()}
                    done[step["name"]] = self.shell(step["run"], variables | own)
        return done

    def gitlab(self, given, source="1"):
        """The results of the one job's `script` and `after_script`, and its artifacts."""
        variables = self.forge.gitlab_variables() | {
            "CI_PIPELINE_SOURCE": "merge_request_event",
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": source,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.base,
        }
        contexts = {f"${name}": value for name, value in variables.items()}
        jobs = yaml.safe_load((REPOSITORY / ".gitlab-ci.yml").read_text())
        (job,) = [job for job in jobs.values() if any(_holds(rule["if"], contexts) for rule in job.get("rules", ()))]
        variables |= given | {"GPUYARD_COMMENT_TOKEN": TOKEN} if "environment" in job else {}
        script, after = (self.shell("\n".join(job[key]), variables) for key in ("script", "after_script"))
        artifacts = jobs[job["extends"]]["artifacts"]
        report = json.loads((self.clone / artifacts["reports"]["codequality"]).read_text())
        return script, after, (self.clone / artifacts["paths"][0]).read_text(), report

    def review(self, variables, *options):
        return self.shell(f"gpuyard review --base origin/main {' '.join(options)}", variables)


def _holds(condition, contexts):
    """Knows `==`, `!=`, `&&` and `!cancelled()`, which is all that the files use."""
    terms = (condition or "").removeprefix("${{").removesuffix("}}").split("&&")
    comparisons = [term.split() for term in terms if term.strip() not in ("", "!cancelled()")]
    values = [[word.strip('"') if word[0] == '"' else contexts[word] for word in (a, b)] for a, _, b in comparisons]
    return all((a == b) == {"==": True, "!=": False}[c[1]] for (a, b), c in zip(values, comparisons, strict=True))


@pytest.fixture
def runner(origin, tmp_path):
    with running_forge() as forge:
        yield Runner(origin, tmp_path, forge)


def assert_what_needs_no_cluster(comment):
    assert "| `train@hpc` | 116.00 NTD | 232.00 NTD | +116.00 NTD |" in comment
    assert "| **Total** | 232.00 NTD | 348.00 NTD | **+116.00 NTD** |" in comment
    assert re.search(r"^-#SBATCH --time=0?2:00:00\n(.*\n)*\+#SBATCH --time=0?4:00:00$", comment, re.M)
    assert "Unchanged: `hpc/evaluate.sh`" in comment
    assert comment.count("- Warning `unexpanded-value` at `stacks/Pulumi.dev.yaml:") == 1
    assert "train.py --db [secret]" in comment
    assert (SECRET in comment, FILE_SECRET in comment) == (False, False)


def assert_a_whole_preview(comment):
    assert "| `jobs/train.sh@hpc` | File | **update** `content` `request` |" in comment
    assert "| `jobs/evaluate.sh@hpc` | File | unchanged |" in comment
    assert "| `secrets/train.env@hpc` | File | unchanged |" in comment
    assert ("refresh" in comment, "Left out" in comment) == (False, False)


def test_the_workflow_passes_actionlint():
    assert run("actionlint", WORKFLOW, check=False).said == ""


def test_github(origin, runner, credentials):
    done = runner.github(credentials)
    assert {name: step.returncode for name, step in done.items()} == {"Review": 0, "Comment": 0}, done
    (comment,) = runner.forge.bodies()
    assert_what_needs_no_cluster(comment)
    assert_a_whole_preview(comment)
    assert (runner.temp / "summary.md").read_text() == comment
    assert f"::warning file=stacks/Pulumi.dev.yaml,line={origin.line_of('CACHE')},title=" in done["Review"].stdout
    assert run("git", "status", "--porcelain", cwd=runner.clone).stdout == ""


def test_gitlab_with_the_older_cli(origin, runner, credentials):
    runner.env["PATH"] = f"{os.environ['LAB_OLDER_PULUMI']}:{runner.env['PATH']}"
    script, after, comment, (finding,) = runner.gitlab(credentials)
    assert (script.returncode, after.returncode, runner.forge.bodies()) == (0, 0, [comment]), script.said + after.said
    assert_what_needs_no_cluster(comment)
    assert_a_whole_preview(comment)
    assert finding["location"] == {"path": "stacks/Pulumi.dev.yaml", "lines": {"begin": origin.line_of("CACHE")}}


def test_a_fork_runs_nothing_that_has_a_secret_and_gets_all_but_the_preview(runner, credentials):
    done = runner.github(credentials, source="stranger/gpu")
    assert {name: step.returncode for name, step in done.items()} == {"Review a fork, with no secrets": 0}
    script, after, _, findings = runner.gitlab(credentials, source="2")
    assert (script.returncode, len(findings), runner.forge.bodies()) == (0, 2, [])
    for comment in ((runner.temp / "summary.md").read_text(), after.stdout):
        assert_what_needs_no_cluster(comment)
        assert "- The preview. The change comes from a fork" in comment


@pytest.mark.parametrize(
    ("lacking", "why"),
    [("PULUMI_BACKEND_URL", "has no state for `dev`"), ("PULUMI_CONFIG_PASSPHRASE", "can't decrypt the stack's")],
)
def test_without_state_or_passphrase_nothing_is_connected_to(runner, credentials, lacking, why):
    with socket.create_server(("127.0.0.1", 0)) as cluster:
        given = credentials | {lacking: "", "GPUYARD_CI_SSH_CONFIG": _ssh_config(cluster.getsockname()[1])}
        done = runner.review(given)
        assert (done.returncode, select.select([cluster], [], [], 0)[0]) == (0, [])
    assert_what_needs_no_cluster(done.stdout)
    assert why in done.stdout


def test_a_cluster_out_of_reach_is_left_out_and_fails_nothing(runner, credentials):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = runner.review(credentials | {"GPUYARD_CI_SSH_CONFIG": _ssh_config(closed.getsockname()[1])})
    assert (done.returncode, "Warning `not-checked`" in done.stdout) == (0, True), done.said
    assert_what_needs_no_cluster(done.stdout)
    assert re.search(r"^- The preview\. \S+ does not answer", done.stdout, re.M)


def test_what_only_the_pack_refuses_fails_the_job_and_is_still_posted(runner, credentials):
    (runner.clone / "policies/__main__.py").write_text(
        "from pulumi_policy import *\n"
        "def check(args, report):\n"
        f"    if args.name == 'jobs/train.sh@hpc': report('[no-training] Not with {SECRET}.', None)\n"
        "PolicyPack('own', [ResourceValidationPolicy('own', 'Ours.', check)], EnforcementLevel.MANDATORY)\n"
    )
    done = runner.github(credentials)
    assert {name: step.returncode for name, step in done.items()} == {"Review": 1, "Comment": 0}
    (comment,) = runner.forge.bodies()
    assert "- **Error** `no-training` at `stacks/Pulumi.dev.yaml`: Not with \\[secret\\]." in comment
    assert (comment.count("**Error**"), SECRET in done["Review"].said) == (1, False)
