"""`gpuyard init`, with a stand-in for the Pulumi CLI. tests/e2e/test_install.py has the real ones."""

import json
import os
import re

import pytest
import yaml
from jsonschema import validate
from typer.testing import CliRunner

from gpuyard import sites
from gpuyard.cli.main import application
from gpuyard.findings import GpuyardError
from gpuyard.kinds import KINDS
from gpuyard.offline import checked_plan, render_offline
from gpuyard.spec.project import find_stack

PULUMI = """#!/bin/sh
[ "$2" != version ] || { echo "${VERSION:-v3.200.0}"; exit; }
[ "$3" = init ] || exit 0
echo "encryptionsalt: ${PULUMI_CONFIG_PASSPHRASE-$PULUMI_CONFIG_PASSPHRASE_FILE}" >"stacks/Pulumi.$4.yaml"
: >.state/meta.yaml
[ -z "$FAIL" ] || { echo "error: $FAIL" >&2; exit 255; }
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    for name in ("bin", "home", "here"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin/pulumi").write_text(PULUMI)
    (tmp_path / "bin/pulumi").chmod(0o755)
    for name in [name for name in os.environ if name.startswith(("PULUMI_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


def init(*arguments):
    done = CliRunner().invoke(application(), ["init", *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "option", [*(f"--site={site}" for site in sites.built_in()), *(f"--kind={kind}" for kind in KINDS)]
)
def test_the_stack_is_clean_and_fits_its_schema(option, here):
    said = init(option)
    plan = checked_plan(find_stack())
    assert (plan.findings, len(render_offline(plan)) > 0) == ([], True)
    text = (here / "stacks/Pulumi.dev.yaml").read_text()
    schema = here / "stacks" / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    validate(yaml.safe_load(text), json.loads(schema.read_text()))
    assert [key for key in re.findall(r"(\w+): .* # yours", text) if f"`{key}`" not in said] == []
    assert [line for line in (said + text).splitlines() if len(line) > 80 and not re.search("export|salt", line)] == []


def test_what_only_the_user_knows_is_marked_unless_it_is_given(here):
    init("marked", "--site", "lumi")
    assert "account: project_000000 # yours" in (here / "marked/stacks/Pulumi.dev.yaml").read_text()
    init("given", "--site=lumi", "--ssh=a@b", "--account=project_7", "--image=/a #1.sif", "--dir=/x", "--name=007")
    file = here / "given/stacks/Pulumi.dev.yaml"
    assert "yours" not in file.read_text()
    (job,) = (plan := checked_plan(find_stack(file=file))).jobs
    assert (job.spec.image, job.cluster.spec.dir, plan.stack.file.project) == ("/a #1.sif", "/x", "007")


def test_a_profile_of_ones_own_is_found_from_the_new_project(here):
    (here / "Our Site.yaml").write_text("kind: pbs\nssh: me@login\n")
    init("a/b", "--site", "Our Site.yaml")
    plan = checked_plan(find_stack(file=here / "a/b/stacks/Pulumi.dev.yaml"))
    assert (plan.findings, plan.jobs[0].cluster.spec.site) == ([], "../../Our Site.yaml")


def test_a_rule_that_no_option_can_meet_is_reported_and_stops_nothing(here):
    (here / "site.yaml").write_text(
        "kind: slurm\nssh: me@login\nrequires: [constraint]\nqueues: {cpu: {node: {gpus: 0}}}\n"
    )
    assert re.search("To mend in that file: .*constraint", init("--site", "site.yaml"), re.S)
    assert "gpus: 0" in (here / "stacks/Pulumi.dev.yaml").read_text()


def test_with_no_scheduler_here_the_project_is_local_and_its_job_needs_nothing():
    assert "Before the job" not in init()
    (job,) = checked_plan(find_stack()).jobs
    assert (job.cluster.spec.kind, job.image, job.request.gpus) == ("local", None, 0)


def test_given_a_host_it_offers_discover_and_its_job_needs_no_runtime():
    assert "`gpuyard discover me@login --out" in " ".join(init("--ssh=me@login").split())
    assert "apptainer" not in "".join(render_offline(checked_plan(find_stack())).values())


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"requirements.txt": "numpy\n"}, "venv: {requirements: requirements.txt}"),
        ({"requirements.txt": "numpy\n", "pyproject.toml": "[tool.ruff]\n"}, "venv: {requirements: requirements.txt}"),
        ({"pyproject.toml": '[project]\nname = "a"\ndependencies = ["numpy"]\n'}, "venv: {project: .}"),
        ({"environment.yml": "dependencies: [numpy]\n", "requirements.txt": "a\n"}, "conda: environment.yml"),
    ],
)
def test_an_existing_projects_environment_is_found(here, files, line):
    for name, text in files.items():
        (here / name).write_text(text)
    init()
    assert f"      {line}\n      code: .\n" in (here / "stacks/Pulumi.dev.yaml").read_text()
    assert checked_plan(find_stack()).findings == []


def test_it_says_what_a_run_needs(here):
    said = " ".join(init("--kind=slurm", "--image=/a.sif").split())
    assert ("which has no `sbatch`" in said, "`modules`" in said) == (True, True)
    assert "Before the job" not in init("ready", "--ssh=a@b", "--module=apptainer/1.3", "--image=/a.sif")
    assert "modules: apptainer/1.3" in (here / "ready/stacks/Pulumi.dev.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "variables", "said"),
    [
        (["--site=twc"], {}, "Did you mean `twcc`"),
        (["--site=twcc", "--kind=pbs"], {}, "runs slurm"),
        (["--kind=kubernetes", "--account=a"], {}, "Leave out --account"),
        (["--ssh=a b"], {}, "not an SSH address"),
        (["--dir=relative"], {}, "not a full path"),
        (["--stack=a/b"], {}, "can't be a name"),
        ([], {"VERSION": "v3.99.1"}, "needs 3.125 or later"),
        ([], {"PATH": "/nowhere"}, "curl -fsSL https://get.pulumi.com | sh"),
        ([], {"PULUMI_CONFIG_PASSPHRASE_FILE": "gone"}, "which is no file"),
        ([], {"FAIL": "the disk is full"}, "the disk is full"),
        (["new/project"], {"FAIL": "the disk is full"}, "the disk is full"),
        (["mine.txt/project"], {}, "can't be made"),
    ],
)
def test_a_failure_leaves_nothing(arguments, variables, said, here, monkeypatch):
    (here / "mine.txt").write_text("mine")
    before = contents(here.parent)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(GpuyardError, match=re.escape(said)):
        init(*arguments)
    assert contents(here.parent) == before


@pytest.mark.parametrize("name", ["__main__.py", "Pulumi.yaml", "Pulumi.yml"])
def test_a_folder_with_another_program_is_refused(name, here):
    (here / name).write_text("name: mine\n")
    with pytest.raises(GpuyardError, match="gpuyard init FOLDER"):
        init()
    assert contents(here) == {here / name: b"name: mine\n"}


def test_no_file_is_replaced(here):
    (here / ".gitignore").write_text("mine\n")
    assert "Left as they were: .gitignore." in init()
    assert (here / ".gitignore").read_text() == "mine\n"
    before = contents(here)
    init()
    with pytest.raises(GpuyardError, match="--stack NAME"):
        init("--site=twcc")
    assert contents(here) == before
    init("--site=twcc", "--stack=big")
    assert contents(here).items() - before.items() == {((new := here / "stacks/Pulumi.big.yaml"), new.read_bytes())}


def test_a_copy_that_lost_its_modes_and_its_state_folder_is_mended(here):
    init()
    (here / ".runtime/bin/python").chmod(0o644)
    (here / ".state").rename(here / "lost")
    init()
    assert (os.access(here / ".runtime/bin/python", os.X_OK), (here / ".state").is_dir()) == (True, True)


@pytest.mark.parametrize(("url", "is_made"), [("file://.state", True), ("file://.states", False), ("s3://b", False)])
def test_the_state_folder_is_made_only_for_a_project_that_keeps_its_state_there(here, url, is_made):
    init()
    settings = here / "Pulumi.yaml"
    settings.write_text(settings.read_text().replace("file://.state?metadata=skip", url))
    (here / ".state").rename(here / "lost")
    init()
    assert (here / ".state").is_dir() == is_made


@pytest.mark.parametrize(
    ("variable", "value"), [("PULUMI_CONFIG_PASSPHRASE", ""), ("PULUMI_CONFIG_PASSPHRASE_FILE", "words")]
)
def test_a_given_passphrase_is_used(variable, value, here, monkeypatch):
    (here / "words").write_text("secret")
    monkeypatch.setenv(variable, value)
    assert "PASSPHRASE" not in init("new")
    assert f"encryptionsalt: {value and here / value}\n" in (here / "new/stacks/Pulumi.dev.yaml").read_text()
    assert contents(here.parent / "home") == {}


def test_one_made_passphrase_serves_every_project(here):
    init("a")
    made = contents(here.parent / "home")
    assert "export PULUMI_CONFIG_PASSPHRASE_FILE=~/.config/gpuyard/passphrase" in init("b")
    assert contents(here.parent / "home") == made


def test_a_pulumi_that_was_just_installed_is_found(here):
    (here.parent / "home/.pulumi").mkdir()
    (here.parent / "bin").rename(here.parent / "home/.pulumi/bin")
    assert 'export PATH="$PATH":~/.pulumi/bin' in init()
