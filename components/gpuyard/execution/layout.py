"""Where things are in a stack's folder on a cluster."""

import re

from gpuyard import shell

LOGS = "logs"
CACHE = ".gpuyard/cache"
RUNS = ".gpuyard/runs"
"""This has a folder for each job, with a file for each thing that happened to a run."""
LIVE = ".gpuyard/live"
"""The nodes of a running job share files here. It holds a notebook's token, so it is private."""
VOLUMES = "volumes"
BUILDS = ".gpuyard/builds"


def script(name: str) -> str:
    return f"jobs/{name}.sh"


def results(name: str) -> str:
    return f"results/{name}"


def stand_in(folder: str) -> str:
    """Returns the folder as `render` shows it, since only the cluster knows what `~` and variables hold."""
    parts = shell.path_parts(folder)
    text = "".join(f"/STAND-IN-FOR-{part.name}" if isinstance(part, shell.Variable) else part for part in parts)
    return re.sub("/+", "/", text).rstrip("/")
