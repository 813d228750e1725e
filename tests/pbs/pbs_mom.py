"""A node's part: run one task in a session of its own, and pass the job's signals to all of that session.

socat starts this for each connection, with the socket as its standard input.
"""

import json
import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import tty
from contextlib import suppress
from pathlib import Path

from . import spool, tasks

_NOT_FOUND = 254


def main(_):
    client = socket.socket(fileno=0)
    message, streams, _, _ = socket.recv_fds(client, 1 << 16, 3)
    job_id, command = json.loads(message)
    shared = tasks.shared_by(job_id)
    environment = shared["environment"] | {"PBS_NODENUM": str(sorted(set(shared["hosts"])).index(socket.gethostname()))}
    command = _prepare(shared, command)
    # One that starts after the job's TERM, to copy results, does not get it.
    term_is_due = not spool.flag(job_id, "TERM").exists()
    relay = {}
    if os.isatty(streams[0]):
        master, slave = pty.openpty()
        tty.setraw(streams[0])
        relay, streams, command = {streams[0]: master, master: streams[1]}, [slave] * 3, ["setsid", "-c", *command]
    try:
        process = subprocess.Popen(
            command,
            **dict(zip(("stdin", "stdout", "stderr"), streams, strict=True)),
            cwd=environment["HOME"],
            env=environment,
            umask=0o077,
            start_new_session=not relay,
        )
    except FileNotFoundError:
        client.send(b"%d" % _NOT_FOUND)
        return
    # Whoever reads these pipes waits for their end.
    for stream in () if relay else streams:
        os.close(stream)
    while not spool.flag(job_id, "KILL").exists():
        if term_is_due and spool.flag(job_id, "TERM").exists():
            term_is_due = False
            _signal_session(process.pid, signal.SIGTERM)
        has_ended = process.returncode is None and process.poll() is not None
        _copy(relay, 0 if has_ended else 0.1)
        if has_ended:
            _report(client, process)
    _signal_session(process.pid, signal.SIGKILL)
    _report(client, process)
    shutil.rmtree(environment["TMPDIR"], ignore_errors=True)


def _copy(relay, patience_s):
    """Between the user's terminal and the task's, until both are quiet."""
    while ready := select.select(list(relay), [], [], patience_s)[0]:
        try:
            if not os.write(relay[ready[0]], os.read(ready[0], 1 << 16)):
                relay.clear()
        except OSError:
            relay.clear()


def _prepare(shared, command):
    environment = shared["environment"]
    for name in environment.keys() & {"TMPDIR", "SCRATCHDIR"}:
        Path(environment[name]).mkdir(exist_ok=True)
    if command and environment["PBS_ENVIRONMENT"] == "PBS_BATCH":
        return command
    Path(environment["PBS_NODEFILE"]).write_text("".join(f"{host}\n" for host in shared["hosts"]))
    script = Path(f"{environment['PBS_NODEFILE']}.SC")
    script.write_text(shared["script"])
    script.chmod(0o700)
    # The login shell runs the script as its child.
    return command or ["/bin/bash", "-lc", 'trap : TERM; "$0"; exit', str(script)]


def _report(client, process):
    status = process.wait()
    with suppress(OSError):
        client.send(b"%d" % (status if status >= 0 else 128 - status))
        client.shutdown(socket.SHUT_WR)


def _signal_session(leader, number):
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, number)
