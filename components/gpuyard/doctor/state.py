"""The checks of the stack itself: its file, its lock, and operations that were cut short."""

import json
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from os import environ
from pathlib import Path
from urllib.parse import unquote

from gpuyard.doctor.check import Check, failed, ok, skipped, warning
from gpuyard.doctor.pulumi import Pulumi
from gpuyard.findings import counted, errors_in
from gpuyard.plan.model import Plan
from gpuyard.spec.project import Project, StackFile
from gpuyard.spec.text_file import shown


def check(plan: Plan, pulumi: Pulumi) -> Iterator[Check]:
    file = plan.stack.file
    if errors := errors_in(plan.findings):
        cause = f"{counted(len(errors), 'error')}. What is faulty was not examined. {errors[0].message}"
        yield failed("file", cause, f"See `gpuyard check -s {file.name}`.")
    else:
        yield ok("file", shown(file.path))
    if not shutil.which("pulumi"):
        yield skipped("state", "It takes the Pulumi CLI.")
        return
    exported = pulumi.ask_about_stack("stack", "export")
    if exported.status:
        fix = f"Run `pulumi stack init {pulumi.stack}`."
        if "no stack named" not in exported.errors:
            fix = "Check `backend` in Pulumi.yaml, PULUMI_BACKEND_URL and PULUMI_CONFIG_PASSPHRASE."
        yield failed("state", f"Pulumi can't read it: {exported.complaint}.", fix)
        return
    locks = list(_locks(file, pulumi))
    yield from locks
    if any(lock.state == "warning" for lock in locks):
        yield skipped("pending", "Operations are pending for as long as Pulumi runs.")
    else:
        yield _pending(exported.text, pulumi.stack)


def _backend(file: StackFile, pulumi: Pulumi) -> str:
    project = Project.around(file.root)
    if url := environ.get("PULUMI_BACKEND_URL") or (project and project.backend):
        return url
    with suppress(ValueError):
        return str(json.loads(pulumi.ask("whoami", "--json").text).get("url"))
    return ""


def _locks(file: StackFile, pulumi: Pulumi) -> Iterator[Check]:
    url = _backend(file, pulumi)
    if not url.startswith("file://"):
        yield skipped("lock", "Only those of a file:// backend can be read.")
        return
    folder = file.root / Path(unquote(url.removeprefix("file://").partition("?")[0])).expanduser() / ".pulumi/locks"
    # State from before Pulumi kept projects apart has only the stack's name.
    places = (folder / "organization" / file.project / file.name, folder / file.name)
    found = [_lock(path, pulumi.stack) for place in places for path in sorted(place.glob("*.json"))]
    yield from found or [ok("lock", "none")]


def _lock(path: Path, stack: str) -> Check:
    """`pulumi cancel` only removes the lock. A live `up` would go on, beside the next one."""
    cancel = f"`pulumi cancel -y -s {stack}`"
    try:
        lock = json.loads(path.read_text())
        pid, host = int(lock["pid"]), lock["hostname"]
    except (OSError, ValueError, KeyError, TypeError):
        return failed("lock", f"{shown(path)} can't be read.", f"Once nobody is running Pulumi on it, run {cancel}.")
    holder = f"{lock.get('username')}'s process {pid} on {host}, since {str(lock.get('timestamp'))[:16]}"
    if host != socket.gethostname():
        fix = f"Run `ps -p {pid}` on {host}. Only if that process is gone, run {cancel}."
        return failed("lock", f"It is held by {holder}.", fix)
    if _is_pulumi(pid):
        return warning("lock", f"Pulumi is running: {holder}.", "Wait for it to end.")
    return failed("lock", f"It was left by {holder}, which has ended.", f"Run {cancel}.")


def _is_pulumi(pid: int) -> bool:
    """Checks the process's name too, since process ids are reused."""
    if Path("/proc/self").exists():
        try:
            name, _, rest = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(") ")
        except OSError:
            return False
        return "pulumi" in name and not rest.startswith("Z")
    return "pulumi" in subprocess.run(["ps", "-o", "comm=", "-p", str(pid)], capture_output=True, text=True).stdout


def _pending(exported: str, stack: str) -> Check:
    operations = (json.loads(exported).get("deployment") or {}).get("pending_operations") or []
    if not operations:
        return ok("pending", "no operations")
    named = ", ".join(f"{one['type']} {one['resource']['urn'].rpartition('::')[2]}" for one in operations)
    fix = (
        f"Run `pulumi up -s {stack}`, which adopts what was made, then `pulumi refresh -s {stack} "
        "--clear-pending-creates`. A `destroy` before that would leave it behind."
    )
    return failed("pending", f"Pulumi was cut short while {named}.", fix)
