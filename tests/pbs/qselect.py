from . import spool
from .recordings import fail_if


def main(arguments):
    # All jobs are alice's, so a selection of everyone's has the same answer.
    assert arguments in (["-u", "alice"], []), "only `qselect` and `qselect -u alice` are replayed"
    # There is no recording of qselect without a server.
    fail_if("server-down", "server-down-qstat", ("qstat", "qselect"))
    for job_id in spool.live_ids():
        print(job_id)
