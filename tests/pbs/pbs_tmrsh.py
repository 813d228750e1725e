import os
import re
import sys
from pathlib import Path

from . import tasks
from .recordings import CASES

_NOT_IN_THE_JOB = 255


def main(arguments):
    host, *command = arguments
    job_id = os.environ["PBS_JOBID"]
    if host not in tasks.shared_by(job_id)["hosts"]:
        words = re.search("pbs_tmrsh: host.*", CASES["multi-output"]["stdout"])[0]
        print(words.replace('"pbs-server"', f'"{host}"').replace("149.pbs-server", job_id), file=sys.stderr)
        return _NOT_IN_THE_JOB
    with Path(os.devnull).open() as nothing:
        return tasks.status_of(tasks.start(host, job_id, command, (nothing.fileno(), 1, 2)))
