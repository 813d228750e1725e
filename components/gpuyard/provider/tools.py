"""Running a build tool on this machine, with its progress shown and the end of its log kept."""

import re
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from gpuyard.findings import GpuyardError

LOG_LINES_SHOWN = 30
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

_running: "set[subprocess.Popen[str]]" = set()
_running_lock = threading.Lock()


class ToolError(GpuyardError):
    def __init__(self, log: Iterable[str]) -> None:
        super().__init__("\n".join(f"    {line}" for line in log))


def require(tool: str, needed_for: str, fix: str) -> None:
    if not shutil.which(tool):
        raise GpuyardError(f"{needed_for} needs the `{tool}` command, which is missing.", fix)


def run(
    command: Sequence[str],
    progress: Callable[[str], None] = lambda _: None,
    env: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> list[str]:
    """Returns the end of its output, which a failure raises as a ToolError."""
    log: deque[str] = deque(maxlen=LOG_LINES_SHOWN)
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env=env,
        cwd=folder,
    ) as child:
        with _running_lock:
            _running.add(child)
        assert child.stdout
        for raw in child.stdout:
            if line := _COLOUR.sub("", raw).rstrip():
                log.append(line)
                progress(line)
    with _running_lock:
        _running.discard(child)
    if child.returncode:
        raise ToolError(log)
    return list(log)


def stop_all() -> None:
    with _running_lock:
        for child in _running:
            child.terminate()
