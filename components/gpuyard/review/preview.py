"""Runs `pulumi preview` with a time limit: against the clusters of a stack that is deployed, or for the pack alone."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import yaml

from gpuyard.plan.left_out import OFFLINE_VARIABLE
from gpuyard.plan.model import Plan
from gpuyard.review.credentials import preview_environment
from gpuyard.review.events import Preview, last_error, read_preview
from gpuyard.review.masking import Secrets
from gpuyard.review.touched import POLICIES
from gpuyard.spec.base import STAND_IN
from gpuyard.spec.include import PREFIX
from gpuyard.spec.project import Project, StackFile

_SECONDS_TO_END = 1
_SETTINGS = {
    "PULUMI_DEBUG_COMMANDS": "1",  # for `--event-log`
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # pulumi-policy prints its port without flushing it, and newer CLIs wait for that for ever.
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class _Pulumi:
    stack: StackFile
    env: dict[str, str]
    deadline: float

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["pulumi", "--non-interactive", "--color=never", *arguments, f"--stack={self.stack.name_for_pulumi}"]
        # Files, since a plugin that outlives the CLI would hold a pipe open.
        with TemporaryFile("w+", errors="replace") as out, TemporaryFile("w+", errors="replace") as errors:
            process = subprocess.Popen(
                command,
                cwd=self.stack.root,
                env=self.env | _SETTINGS,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                # With no terminal, nothing can ask for a password.
                start_new_session=True,
            )
            try:
                process.wait(self.deadline - time.monotonic())
            finally:
                _stop(process)
            out.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(command, process.returncode, out.read(), errors.read())


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    # At the second interrupt, Pulumi stops waiting for its plugins and closes them.
    for number in (signal.SIGINT, signal.SIGINT, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
    # Each plugin has a process group of its own, in the CLI's session.
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(ProcessLookupError, PermissionError):
            if os.getsid(pid) == process.pid:
                os.kill(pid, signal.SIGKILL)


def preview_of(plan: Plan, seconds: int, secrets: Secrets) -> Preview:
    """Also adds the stack file's decrypted secrets to `secrets`."""
    if not shutil.which("pulumi"):
        return Preview(obstacles=["This runner has no `pulumi` command."])
    with preview_environment() as env, TemporaryDirectory() as folder:
        pulumi = _Pulumi(plan.stack.file, env, time.monotonic() + seconds)
        try:
            if obstacle := _why_no_state(pulumi):
                return Preview(obstacles=[obstacle], is_set_up="Pulumi says" in obstacle)
            if obstacle := _why_no_secrets(pulumi, plan, secrets):
                return Preview(obstacles=[obstacle])
            return _preview(pulumi, Path(folder))
        except subprocess.TimeoutExpired:
            return _too_slow(seconds)


def pack_alone(plan: Plan, seconds: int) -> Preview:
    """Previews the stack as a new one, in a state of its own."""
    if not shutil.which("pulumi"):
        return Preview(obstacles=["This runner has no `pulumi` command."])
    file = replace(plan.stack.file, organisation="")
    with preview_environment() as env, TemporaryDirectory() as name:
        folder = Path(name)
        env = {key: value for key, value in env.items() if not key.startswith("PULUMI_CONFIG_PASSPHRASE")} | {
            "PULUMI_BACKEND_URL": folder.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "",
            "KUBECONFIG": os.devnull,
            OFFLINE_VARIABLE: "1",
        }
        pulumi = _Pulumi(file, env, time.monotonic() + seconds)
        # Elsewhere than in the project, since this writes a stack file and selects the stack.
        (folder / "Pulumi.yaml").write_text(json.dumps({"name": file.project, "runtime": "python"}))
        try:
            if (made := replace(pulumi, stack=replace(file, root=folder)).run("stack", "init")).returncode:
                return Preview(obstacles=[f"Pulumi says: {last_error(made.stderr)}"])
            with (config := folder / f"Pulumi.{file.name}.yaml").open("a") as text:
                yaml.safe_dump({"config": _without_secrets(json.loads(json.dumps(plan.stack.own_config)))}, text)
            return _preview(pulumi, folder, f"--config-file={config}")
        except subprocess.TimeoutExpired:
            return _too_slow(seconds)


def _without_secrets(value: object) -> object:
    if isinstance(value, dict):
        return STAND_IN if value.keys() == {"secure"} else {key: _without_secrets(item) for key, item in value.items()}
    return list(map(_without_secrets, value)) if isinstance(value, list) else value


def _preview(pulumi: _Pulumi, folder: Path, *options: str) -> Preview:
    (log := folder / "events.json").touch()
    pack = ["--policy-pack", POLICIES] if (pulumi.stack.root / POLICIES).is_dir() else []
    done = pulumi.run("preview", *pack, *options, "--suppress-outputs", "--event-log", str(log))
    with log.open(encoding="utf-8", errors="replace") as lines:
        return read_preview(lines, done.returncode == 0, done.stdout + done.stderr)


def _too_slow(seconds: int) -> Preview:
    return Preview(obstacles=[f"It was stopped after {seconds} s. `--timeout` allows it longer."])


def _why_no_state(pulumi: _Pulumi) -> str | None:
    """Asks only the state's backend, so a stack that is not deployed leads to no cluster."""
    none = f"This runner has no state for `{pulumi.stack.name}`."
    project, env = Project.around(pulumi.stack.root), pulumi.env
    has_logged_in = (Path(env.get("PULUMI_HOME") or Path.home() / ".pulumi") / "credentials.json").exists()
    if not (has_logged_in or (project and project.backend) or {"PULUMI_BACKEND_URL", "PULUMI_ACCESS_TOKEN"} & {*env}):
        return none
    done = pulumi.run("stack", "export")
    if done.returncode:
        return none if "no stack named" in done.stderr else f"{none} Pulumi says: {last_error(done.stderr)}"
    resources = (json.loads(done.stdout).get("deployment") or {}).get("resources") or ()
    return None if any(resource.get("custom") for resource in resources) else f"{none} Nothing of it is deployed."


def _why_no_secrets(pulumi: _Pulumi, plan: Plan, secrets: Secrets) -> str | None:
    if not plan.stack.own_config.get(f"{PREFIX}secrets"):
        return None
    done = pulumi.run("config", "get", f"{PREFIX}secrets")
    if done.returncode:
        return f"This runner can't decrypt the stack's secrets. Pulumi says: {last_error(done.stderr)}"
    secrets.add(*map(str, json.loads(done.stdout).values()))
    return None
