"""From the wheel to `up`, as a user with no root."""

import json
import os
import re
import shutil
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support.installed import User, bare_system, build_wheel, copy_pulumi, install
from tests.support.lab import REPOSITORY, run
from tests.support.terminal import terminal

UP = "pulumi up --yes --skip-preview"


@pytest.fixture(scope="module")
def world():
    """Not below pytest's own folder, which other users can't enter."""
    with tempfile.TemporaryDirectory(prefix="gpuyard-install-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def wheel(world):
    return build_wheel(world / "dist")


def test_the_wheel_holds_every_file_of_the_package(wheel):
    source = REPOSITORY / "components"
    files = [path for path in (source / "gpuyard").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("gpuyard/")}
    assert packed == {str(path.relative_to(source)) for path in files}


def test_from_the_wheel_to_up_then_moved_then_cloned(world, wheel):
    current = copy_pulumi(shutil.which("pulumi"), world / "pulumi")
    older = copy_pulumi(Path(os.environ["LAB_OLDER_PULUMI"], "pulumi"), world / "older")
    commands = install(wheel, world / "first")
    system = bare_system(world / "system")
    ann = User(world / "ann", current, system)
    assert ann.sh("id -u").stdout.strip() != "0"

    # Not even gpuyard is on her PATH: she has only what `init` prints.
    said = ann.sh(f"mkdir work && cd work && {commands}/gpuyard init").stdout
    assert [line for line in said.splitlines() if len(line) > 80 and "export" not in line] == []
    exports = "\n".join(re.findall(r"(?m)^    (export .*)", said))
    ann.sh(f"{exports}\ncd work && gpuyard check && {UP}")
    script = ann.home / "gpuyard/work-dev/jobs/hello.sh"
    assert "Hello from" in script.read_text()
    assert (ann.home / ".config/gpuyard/passphrase").stat().st_mode & 0o777 == 0o600
    assert "GPUs=0" in ann.sh(f"{exports}\ncd work && gpuyard submit --wait hello && gpuyard logs hello").stdout

    # Without gpuyard on PATH, Pulumi goes by the note that `init` left.
    script.unlink()
    passphrase = exports.splitlines()[-1]
    ann.sh(f"{passphrase}\nmv work 'new place' && cd 'new place' && {UP} --stack dev")
    assert script.exists()

    git = "git -c user.name=ann -c user.email=ann@example.edu"
    ann.sh(f"cd 'new place' && git init -q && git add . && {git} commit -qm first")
    assert ann.sh(f"cd 'new place' && git grep -lF {world}", check=False).said == ""
    assert ann.sh("cd 'new place' && git ls-files .state").stdout == ".state/.gitignore\n"

    shutil.rmtree(world / "first")
    bob = User(world / "bob", install(wheel, world / "second"), older, system)
    bob.sh(f"git clone -q '{ann.home}/new place' clone")
    refused = bob.sh("cd clone && gpuyard init", check=False)
    assert (refused.returncode, "another passphrase" in refused.stderr) == (1, True), refused.said
    assert not (bob.home / ".config").exists()
    bob.env["PULUMI_CONFIG_PASSPHRASE"] = (ann.home / ".config/gpuyard/passphrase").read_text().strip()
    assert "export" not in bob.sh("cd clone && gpuyard init").stdout
    assert "gpuyard@" in bob.sh(f"cd clone && rm .runtime/installed-at && {UP} --policy-pack policies").stdout
    assert (bob.home / "gpuyard/work-dev/jobs/hello.sh").exists()
    assert bob.sh("cd clone && git status --porcelain").stdout == ""


def test_on_a_terminal_it_asks_what_the_options_left_open(tmp_path):
    env = {key: value for key, value in os.environ.items() if key != "PULUMI_BACKEND_URL"}
    env["PULUMI_HOME"] = str(tmp_path / "pulumi")
    with terminal("gpuyard", "init", "new", "--ssh", "ann@gpuyard-lab", "-s", "ann", cwd=tmp_path, env=env) as screen:
        for question, answer in [("Site or kind", "twc"), ("Did you mean `twcc`", "twcc"), ("Account", "lab")]:
            screen.expect(question)
            screen.type(answer)
        screen.expect("gpuyard run hello")
        assert (screen.status(), "Login" in screen.screen) == (0, False)
    text = (tmp_path / "new/stacks/Pulumi.ann.yaml").read_text()
    assert "encryptionsalt: v1:" in text
    assert "site: twcc\n      ssh: ann@gpuyard-lab\n      account: lab\n" in text


@pytest.mark.slow
def test_make_demo_needs_no_root_and_nothing_installed(world):
    files = run("git", "ls-files", cwd=REPOSITORY).stdout
    run("tar", "-cf", world / "checkout.tar", "-T", "-", input=files, cwd=REPOSITORY)
    carol = User(world / "carol", bare_system(world / "bare"))
    carol.env |= {
        name: value for name, value in os.environ.items() if "CERT" in name or name.lower().endswith("_proxy")
    }
    said = carol.sh(f"mkdir checkout && cd checkout && tar -xf {world}/checkout.tar && make demo").stdout
    assert ("Installing the Pulumi CLI" in said, "error [cpus-per-gpu]" in said) == (True, True)
    assert json.loads((carol.home / "checkout/.demo/project/results/train/metrics.json").read_text())["accuracy"] > 0.9


@pytest.mark.slow
def test_the_lowest_versions_that_are_allowed(world, wheel, folder):
    venv, project = world / "lowest", world / "lowest-project"
    run("uv", "venv", "--python", sys.executable, venv)
    floors = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    run("uv", "pip", "install", "--python", venv, "--resolution=lowest-direct", "--only-binary=:all:", wheel, *floors)
    env = os.environ | {"PATH": f"{venv}/bin:{os.environ['PATH']}", "PULUMI_BACKEND_URL": ""}
    assert "preflight" in run("gpuyard", "--help", env=env, executable=venv / "bin/gpuyard").stdout
    project.mkdir()
    (project / "requirements.txt").write_text("six\n")
    (project / "a.py").write_text("import six\nprint(six.__name__)\n")
    steps = f"""gpuyard init --ssh gpuyard-lab --dir {folder} && gpuyard check && gpuyard schema >/dev/null && gpuyard doctor
    {UP} --policy-pack policies && gpuyard run hello --set 'run=python a.py | tee $OUTPUT_DIR/a' && gpuyard fetch hello a"""
    said = run("sh", "-ec", steps.replace(" && ", "\n"), cwd=project, env=env).stdout
    assert ("\nsix\n" in said, "Fetched 1 file" in said) == (True, True)
