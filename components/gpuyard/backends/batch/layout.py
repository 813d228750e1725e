"""Where things are in a stack's folder on shared storage."""

import re

from gpuyard import shell

LOGS = "logs"


def script(name: str) -> str:
    return f"jobs/{name}.sh"


def secrets(name: str) -> str:
    return f"secrets/{name}.env"


def results(name: str) -> str:
    return f"results/{name}"


def stand_in(folder: str) -> str:
    """The folder as offline rendering shows it: only the cluster knows what `~` and variables hold."""
    parts = shell.path_parts(folder)
    text = "".join(f"/STAND-IN-FOR-{part.name}" if isinstance(part, shell.Variable) else part for part in parts)
    return re.sub("/+", "/", text).rstrip("/")
