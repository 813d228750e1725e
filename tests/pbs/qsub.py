import os
import sys
from dataclasses import asdict
from pathlib import Path

from . import lifecycle, options, resources, spool
from .recordings import CASES, RecordedError, fail_if


def accept(given, script, environment):
    """All of a job's options, its allocation and its variables; or qsub's refusal."""
    chosen = given.over(options.of_script(script))
    chosen.check()
    variables = chosen.variables(environment)
    return chosen, resources.allocate(chosen.resources, chosen.flags.get("q", "default")), variables


def main(arguments):
    given, words = options.of_command(arguments)
    interactive = "I" in given.flags
    if interactive and not (os.isatty(0) and os.isatty(1)):
        raise RecordedError("interactive-no-tty")
    script = "" if interactive else _script(words)
    chosen, allocation, variables = accept(given, script, os.environ)
    fail_if("server-down", "server-down-qsub")
    job = {
        "id": spool.new_id(bool(chosen.indices())),
        "name": chosen.flags.get("N", "STDIN" if interactive or not words else Path(words[0]).name),
        "script": script,
        "command": (words or ["/bin/bash", "-l"]) if interactive else None,
        "flags": chosen.flags,
        "resources": chosen.resources,
        "indices": chosen.indices(),
        "needs_success": "afterany" not in chosen.attributes.get("depend", ""),
        "most_at_once": int(chosen.flags.get("J", "").partition("%")[2] or 4),
        "parents": chosen.attributes.get("depend", "").split(":")[1:],
        "variables": {"PBS_O_WORKDIR": str(Path.cwd()), "PBS_O_PATH": os.environ["PATH"], **variables},
        "can_run": allocation.can_run,
        **asdict(allocation),
    }
    if not interactive:
        print(job["id"], flush=True)
    if allocation.vanishes:
        return 0
    spool.save(job, case="stat-queued")
    if interactive:
        return _attend(job)
    _detach(job)
    return lifecycle.wait_for_end(job["id"]).get("status", 1) % 256 if "block" in chosen.attributes else 0


def _script(words):
    if len(words) > 1:
        raise RecordedError("option-after-script")
    if words and not Path(words[0]).is_file():
        raise RecordedError("script-missing")
    return (Path(words[0]).read_bytes() if words else sys.stdin.buffer.read()).decode()


def _attend(job):
    recorded = CASES["interactive-with-command"]["stdout"].replace("176.pbs-server", job["id"])
    waiting, ready, *_, completed = recorded.strip().splitlines()
    print(waiting, ready, "", sep="\n", flush=True)
    lifecycle.follow(job)
    print("", completed, sep="\n")
    return 0


def _detach(job):
    """In a session of its own, so that it outlives an SSH command, or the job that submitted it."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    os.setsid()
    if os.fork():
        os._exit(0)
    os.chdir("/")
    log = os.open(spool.FOLDER / "server.log", os.O_RDWR | os.O_CREAT | os.O_APPEND)
    for stream in (0, 1, 2):
        os.dup2(log, stream)
    lifecycle.follow(job)
    sys.exit()
