"""gpuyard as a user has it: installed from the wheel, and run by someone who isn't root."""

import os
import pwd
import shutil
import sys
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from tests.support.lab import REPOSITORY, run

NOBODY = pwd.getpwnam("nobody")
IS_ROOT = os.getuid() == 0
AS_A_USER = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"] if IS_ROOT else []


def build_wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=REPOSITORY)
    return next(folder.glob("gpuyard-*.whl"))


def _link(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copy2(source, target)


def _readable_python():
    """Of our version, for the sake of compiled dependencies. Our own may lie in root's home folder."""
    name = "python{}.{}".format(*sys.version_info)
    for python in (Path(sys.executable).resolve(), Path("/usr/bin", name)):
        if run(*AS_A_USER, "test", "-x", python, check=False).returncode == 0:
            return python
    raise AssertionError(f"No {name} can be run by other users: make .venv with /usr/bin/python3.")


def _dependencies(of, found):
    for requirement in map(Requirement, of.requires or ()):
        if requirement.name == "pip" or (requirement.marker and not requirement.marker.evaluate({"extra": ""})):
            continue
        if (needed := distribution(requirement.name)).name not in found:
            found[needed.name] = needed
            _dependencies(needed, found)
    return found


def install(wheel, prefix):
    """As pipx and uv do: a virtualenv without pip, and a folder with only the wheel's commands, which is returned.

    Only the dependencies that the wheel declares are there. They come from our own virtualenv, to save the download.
    """
    venv, commands = prefix / "venv", prefix / "bin"
    run(_readable_python(), "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python", "--disable-pip-version-check")
    run(*pip, "install", "--no-deps", "--no-index", wheel)
    packages = next(venv.glob("lib/python*/site-packages"))
    gpuyard = Distribution.at(next(packages.glob("gpuyard-*.dist-info")))
    for needed in _dependencies(gpuyard, {}).values():
        for file in needed.files:
            if file.parts[0] != ".." and (source := Path(file.locate())).exists() and not (packages / file).exists():
                _link(source, packages / file)
    _link(Path(find_uv_bin()), venv / "bin/uv")
    commands.mkdir()
    for script in gpuyard.entry_points:
        (commands / script.name).symlink_to(venv / "bin" / script.name)
    return commands


def copy_pulumi(cli, folder):
    for program in Path(cli).resolve().parent.glob("pulumi*"):
        _link(program, folder / program.name)
    return folder


def bare_system(folder):
    """The system's commands, without the schedulers and container runtimes that the lab has installed."""
    folder.mkdir()
    for command in {path.name: path for system in ("/bin", "/usr/bin") for path in Path(system).iterdir()}.values():
        if command.name not in ("sbatch", "squeue", "sacct", "podman", "apptainer", "singularity"):
            (folder / command.name).symlink_to(command)
    return folder


class User:
    """With a new home folder, and none of the lab's variables."""

    def __init__(self, home, *path):
        self.home = home
        home.mkdir()
        if IS_ROOT:
            os.chown(home, NOBODY.pw_uid, NOBODY.pw_gid)
        # Pulumi would otherwise ask the internet for a newer version, and for plugins.
        self.env = {"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}
        # It takes the home folder from /etc/passwd.
        self.env |= {"HOME": str(home), "PULUMI_HOME": str(home / ".pulumi")}
        self.env["PATH"] = ":".join(map(str, path))
        (home / ".profile").write_text(f"PATH={self.env['PATH']}\n")

    def sh(self, script, check=True):
        done = run(*AS_A_USER, "/bin/sh", "-ec", script, cwd=self.home, env=self.env, check=check)
        assert "Traceback" not in done.said, done.said
        return done
