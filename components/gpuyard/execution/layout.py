"""Where things are in a stack's folder on a cluster."""

import re

from gpuyard import shell

LOGS = "logs"
CACHE = ".gpuyard/cache"
RUNS = ".gpuyard/runs"
"""This has a folder for each job, with a file for each thing that happened to a run."""
LIVE = ".gpuyard/live"
"""The nodes of a running job share files here. It holds a notebook's token, so it is private."""
RECORDS = "records"
"""This has a folder for each job, with what each run was made of and what it used. `up` and `destroy` leave it."""
KEPT_CODE = f"{RECORDS}/.code"
WORK = "work"
"""A run of `gpuyard run` works on a copy of its code here."""
VOLUMES = "volumes"
DATA = "data"
"""This has each version of each data set, unless the cluster has a `data_dir`."""
DATA_LINKS = ".gpuyard/data"
"""This has a folder for each stack, with a link to each version that it has had."""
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


def record(name: str, run_id: str) -> str:
    """The run's files have this path, and then an ending."""
    return f"{RECORDS}/{name}/{run_id}"


def kept(code_path: str) -> str:
    return f"{KEPT_CODE}/{code_path.rpartition('/')[2]}"
