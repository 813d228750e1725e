"""Asking a node's pbs_mom to start a process of a job."""

import json
import os
import re
import socket

from . import spool
from .recordings import CASES

_RECORDED = dict(re.findall(r"(?m)^([A-Z][A-Z_]+)=(.*)$", CASES["env-output"]["stdout"]))


def start_first(job, job_id, variables, streams):
    cpus = job["chunk"].get("ncpus", "1")
    environment = _RECORDED | job["variables"] | variables
    environment |= {
        "PATH": "/bin:/usr/bin",
        "NCPUS": cpus,
        "OMP_NUM_THREADS": cpus,
        "PBS_JOBID": job_id,
        "PBS_JOBNAME": job["name"],
        "PBS_NODEFILE": f"/var/spool/pbs/{job_id}",
        "TMPDIR": f"/var/tmp/pbs.{job_id}",
    }
    if "scratch_local" in job["chunk"]:
        environment["SCRATCHDIR"] = f"/scratch/job_{job_id}"
    if job["command"]:
        environment |= {"PBS_ENVIRONMENT": "PBS_INTERACTIVE", "TERM": os.environ.get("TERM", "dumb")}
    lines = [host for host in job["hosts"] for _ in range(int(job["chunk"].get("mpiprocs", 1)))]
    shared = {"environment": environment, "hosts": lines, "script": job["script"]}
    spool.flag(job_id, "tasks").write_text(json.dumps(shared))
    return start(lines[0], job_id, job["command"], streams)


def shared_by(job_id):
    """What every task of the job starts with."""
    return json.loads(spool.flag(job_id, "tasks").read_text())


def start(host, job_id, command, streams):
    """With no command, the job's script. The socket becomes readable when the process has ended."""
    task = socket.socket(socket.AF_UNIX)
    task.connect(f"{spool.FOLDER}/{host}.sock")
    socket.send_fds(task, [json.dumps([job_id, command]).encode()], streams)
    return task


def status_of(task):
    with task:
        return int(task.recv(16))
