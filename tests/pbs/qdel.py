from . import spool
from .recordings import RecordedError, fail_if, has_fault


def main(arguments):
    fail_if("server-down", "server-down-qdel")
    refusal = None
    for job_id in arguments:
        finished = spool.flag(job_id, "finished").exists()
        if spool.load(job_id) is None or (finished and has_fault("history-off")):
            refusal = RecordedError("qdel-unknown", ("9999.pbs-server", job_id))
        elif finished:
            refusal = RecordedError("qdel-finished", ("1.pbs-server", job_id))
        else:
            spool.flag(job_id, "deleted").touch()
    if refusal:
        raise refusal
