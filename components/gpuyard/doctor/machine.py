"""The checks of any machine that is reached over SSH: the login, and the stack's folder."""

from collections.abc import Iterator

from gpuyard import shell
from gpuyard.discovery.answers import ask
from gpuyard.doctor.check import Check, catching_failure, failed, ok, warning
from gpuyard.remote.transport import Transport
from gpuyard.storage import folder

TOO_LITTLE_GB = 1
# An NGC image alone takes about this much.
LITTLE_GB = 10
_KIB_IN_GB = 2**20


def check_machine(transport: Transport, stack_folder: str, roomier: str = "", stack: str = "") -> Iterator[Check]:
    result = transport.run('id -un\nfor tool in bash tar; do command -v "$tool" >/dev/null || echo "$tool"; done')
    user, *missing = result.text.splitlines() or [""]
    if missing:
        yield failed("login", f"{transport.address} lacks {' and '.join(missing)}.", "Ask its administrator for it.")
    else:
        yield ok("login", f"{transport.address}, as {user}")
    yield from catching_failure("folder", lambda: _check_folder(transport, stack_folder, roomier, stack))


def _check_folder(transport: Transport, written: str, roomier: str, stack: str) -> Iterator[Check]:
    path = folder.find(transport, written, roomier, stack).path
    if roomier and path == folder.find(transport, written).path:
        fix = f"When no run is live, give the cluster `dir: {roomier}`. Results so far stay where they are."
        yield warning("home", f"The stack is in {path}, and this site's home folders are small.", fix)
    # The first `up` makes the folder, so until then it is the nearest one above that counts.
    nearest = f'at={shell.quote(path)}\nuntil [ -e "$at" ] || [ -L "$at" ]; do at=$(dirname "$at"); done\n'
    questions = {
        "at": 'echo "$at"',
        "usable": '[ -d "$at" ] && [ -w "$at" ] && [ -x "$at" ]',
        "free": """df -Pk "$at" | sed -n 's/.* \\([0-9][0-9]*\\)  *[0-9]*%.*/\\1/p'""",
    }
    answers = ask(transport, {name: nearest + script for name, script in questions.items()})
    at, free = answers["at"].text, answers["free"].text
    if answers["usable"].status:
        cause = f"{at} is not a folder that you can write to" + ("." if at == path else f", so {path} can't be made.")
        yield failed("folder", cause, "Set the cluster's `dir` to a folder of yours.")
        return
    yield ok("folder", path if at == path else f"{path}, which `pulumi up` will make")
    if not free.isdecimal():
        yield warning("space", f"df doesn't say how much of {at} is free.", "Check your quota by hand.")
    elif (gb := int(free) / _KIB_IN_GB) < LITTLE_GB:
        fix = "Run `gpuyard clean --cache`, or set the cluster's `dir` to larger storage."
        yield failed("space", f"{at} has only {gb:.1f} GB free.", fix, is_fatal=gb < TOO_LITTLE_GB)
    else:
        yield ok("space", f"{gb:.0f} GB free, quotas aside")
