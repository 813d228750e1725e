"""The server's memory: files that the login node and both compute nodes see."""

import fcntl
import json
from pathlib import Path

from .recordings import SERVER

FOLDER = Path("/opt/pbs/spool")


def new_id(is_array):
    with (FOLDER / "count").open("a") as count:
        fcntl.flock(count, fcntl.LOCK_EX)
        number = count.seek(0, 2)
        count.write(".")
    return f"{number}{'[]' * is_array}.{SERVER}"


def save(job, **changes):
    """A job's `case` names the recording of a job in the same state."""
    job.update(changes)
    draft = FOLDER / f"{job['id']}.draft"
    draft.write_text(json.dumps(job))
    draft.replace(FOLDER / f"{job['id']}.json")


def load(job_id):
    path = FOLDER / f"{job_id}.json"
    return json.loads(path.read_text()) if path.exists() else None


def live_ids():
    ids = [path.stem for path in FOLDER.glob("*.json") if not flag(path.stem, "finished").exists()]
    return sorted(ids, key=lambda job_id: (len(job_id), job_id))


def flag(job_id, name):
    """A file that exists once the job is `deleted` or `finished`, or its tasks are to get `TERM` or `KILL`."""
    return FOLDER / f"{job_id}.{name}"
