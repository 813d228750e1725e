"""Runs JupyterLab with a token, until it ends or has been idle too long."""

# This file is copied into job scripts and run by the image's Python, which may be as old as 3.6.
import http.client
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def ask(port: int, path: str, token: str = "") -> "tuple[int, bytes]":
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    with suppress(OSError, http.client.HTTPException):
        connection.request("GET", path, headers={"Authorization": f"token {token}"} if token else {})
        answer = connection.getresponse()
        return answer.status, answer.read()
    return 0, b""


def cpu_seconds_below(top: int) -> float:
    """Of the kernels and terminals, so that silent work in a terminal counts as activity too."""
    stats = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            stats[int(file.parent.name)] = file.read_text().rpartition(")")[2].split()
    # What `gpuyard exec` starts in a container has no parent there. On a host, only 1 and 2 have none.
    family = [top, *(pid for pid, fields in stats.items() if fields[1] == "0" and pid > 2)]
    for parent in family:
        family += [pid for pid, fields in stats.items() if int(fields[1]) == parent]
    return sum(int(ticks) for pid in family[1:] for ticks in stats[pid][11:15]) / os.sysconf("SC_CLK_TCK")


def is_idle_for(seconds: float, jupyter: "subprocess.Popen[bytes]", port: int, token: str) -> bool:
    """An open browser tab is no activity: that is just how a notebook is forgotten."""
    step, active_at, last_seen, last_cpu = min(seconds / 4, 30), time.monotonic(), None, 0.0
    while time.monotonic() - active_at < seconds:
        with suppress(subprocess.TimeoutExpired):
            jupyter.wait(step)
            return False
        answers = [ask(port, f"/api/{kind}", token) for kind in ("kernels", "terminals")]
        items = [item for status, body in answers if status == 200 for item in json.loads(body)]
        seen, cpu = [item.get("last_activity") for item in items], cpu_seconds_below(jupyter.pid)
        if seen != last_seen or cpu - last_cpu > step / 10 or any(i.get("execution_state") == "busy" for i in items):
            active_at = time.monotonic()
        last_seen, last_cpu = seen, cpu
    return True


def main(idle_timeout: float, address: str, port: int) -> "int | str":
    live, token = Path(os.environ["GPUYARD_LIVE"]), os.environ.get("JUPYTER_TOKEN") or secrets.token_hex(24)
    with socket.socket() as probe:
        probe.bind(("", 0))
        port = port or probe.getsockname()[1]
    options = [f"--ip={address}", f"--port={port}", "--port-retries=0", "--no-browser", "--allow-root"]
    private = {"JUPYTER_TOKEN": token, "JUPYTER_RUNTIME_DIR": str(live)}
    jupyter = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], env={**os.environ, **private})
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        while ask(port, "/api/kernels", token)[0] != 200:
            if ask(port, "/api/kernels", token)[0] in (401, 403):
                cause = (
                    "Jupyter has a token of its own. Remove `IdentityProvider.token` from its settings in ~/.jupyter"
                )
                (live / "doubts").write_text(f"{cause}\n")
                return f"gpuyard: {cause}."
            if jupyter.poll() is not None:
                return jupyter.returncode or 1
            time.sleep(0.5)
        if ask(port, "/api/kernels")[0] == 200:
            return "gpuyard: Jupyter answers without its token. Remove the setting that empties it."
        (live / "notebook").touch(0o600)
        # Jupyter leaves its token in a page that anyone could read, but for the folder.
        for page in live.glob("jpserver-*"):
            page.chmod(0o600)
        (live / "notebook").write_text(f"{port} {token}\n")
        if not (idle_timeout and is_idle_for(idle_timeout, jupyter, port, token)):
            return jupyter.wait()
        print("gpuyard: the notebook is idle, so its GPUs are given back.", flush=True)
        (live / "idle").touch()
        return 0
    finally:
        jupyter.terminate()
        jupyter.wait()


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
