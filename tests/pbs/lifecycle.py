"""The server's part: one process takes a job from the queue to its end."""

import os
import select
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import spool, tasks
from .recordings import CASES

_KILL_DELAY_S, _POLL_S = 10, 0.1
_DELETED, _OUT_OF_TIME = 271, -29
_ENDINGS = {0: "stat-finished-ok", _DELETED: "stat-deleted-running", _OUT_OF_TIME: "stat-walltime-killed"}


def follow(job):
    try:
        if _waits_its_turn(job):
            _run_array(job) if job["indices"] else _run_single(job)
    finally:
        spool.flag(job["id"], "finished").touch()


def wait_for_end(job_id):
    while not spool.flag(job_id, "finished").exists():
        time.sleep(_POLL_S)
    return spool.load(job_id)


def _is_deleted(job):
    return spool.flag(job["id"], "deleted").exists()


def _waits_its_turn(job):
    """Nodes are never full, so that one test's jobs can't hold up another's."""
    while not _is_deleted(job):
        parents = [(spool.flag(parent, "finished").exists(), spool.load(parent)) for parent in job["parents"]]
        if any(
            parent is None or (finished and parent.get("status") != 0 and job["needs_success"])
            for finished, parent in parents
        ):
            spool.save(job, case="stat-dependency-failed")
            return False
        if not all(finished for finished, _ in parents):
            case = "stat-held-dependency"
        elif not job["can_run"]:
            case = "stat-never-gpu-cap"
        elif not _log(job, job["id"]).parent.is_dir():
            case = "stat-held-failed-to-start"
        else:
            return True
        if case != job["case"]:
            spool.save(job, case=case)
        time.sleep(_POLL_S)
    spool.save(job, case="stat-deleted-queued")
    return False


def _run_single(job):
    spool.save(job, case="stat-running")
    status = _run(job, job["id"], {})
    spool.save(job, case=_ENDINGS.get(status, "stat-failed"), status=status)


def _run_array(job):
    def run_subjob(index):
        variables = {"PBS_ARRAY_ID": job["id"], "PBS_ARRAY_INDEX": str(index)}
        return _DELETED if _is_deleted(job) else _run(job, job["id"].replace("[]", f"[{index}]"), variables)

    spool.save(job, case="stat-array-parent")
    with ThreadPoolExecutor(job["most_at_once"]) as pool:
        failed = any(list(pool.map(run_subjob, job["indices"])))
    case = "stat-array-deleted" if _is_deleted(job) else "stat-array-one-failed" if failed else "stat-array-ok"
    spool.save(job, case=case, status=int(failed))


def _log(job, job_id):
    written = job["flags"].get("o", f"{job['name']}.o{job_id.partition('.')[0]}")
    path = Path(job["variables"]["PBS_O_WORKDIR"], written)
    return path / f"{job_id}.OU" if written.endswith("/") or path.is_dir() else path


def _run(job, job_id, variables):
    """The Exit_status. Without `-k doe`, the log appears only at the end."""
    if job["command"]:
        return _supervise(job, job_id, tasks.start_first(job, job_id, variables, (0, 1, 2)), 2)
    log, is_live = _log(job, job_id), job["flags"].get("k") == "doe"
    written = log if is_live else spool.flag(job_id, "OU")
    output = os.open(written, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with Path(os.devnull).open("r+") as nothing:
        errors = output if job["flags"].get("j") == "oe" else nothing.fileno()
        task = tasks.start_first(job, job_id, variables, (nothing.fileno(), output, errors))
        status = _supervise(job, job_id, task, errors)
    os.close(output)
    written.replace(log)
    return status


def _supervise(job, job_id, task, errors):
    began, verdict, kill_at = time.monotonic(), None, None
    while not select.select([task], [], [], _POLL_S)[0]:
        now = time.monotonic()
        if verdict and now > kill_at:
            spool.flag(job_id, "KILL").touch()
        elif not verdict and (_is_deleted(job) or now - began > job["walltime_s"]):
            verdict, kill_at = _DELETED if _is_deleted(job) else _OUT_OF_TIME, now + _KILL_DELAY_S
            if verdict == _OUT_OF_TIME:
                words = CASES["output-walltime-killed"]["stdout"].replace("10", "{}").replace("5", "{}")
                os.write(errors, words.format(int(now - began), job["walltime_s"]).encode())
            spool.flag(job_id, "TERM").touch()
    status = tasks.status_of(task)
    spool.flag(job_id, "KILL").touch()
    return verdict or status
