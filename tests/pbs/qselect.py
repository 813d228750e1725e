from . import spool
from .recordings import fail_if


def main(arguments):
    assert arguments == ["-u", "alice"], "only `qselect -u alice` is replayed"
    # There is no recording of qselect without a server.
    fail_if("server-down", "server-down-qstat", ("qstat", "qselect"))
    for job_id in spool.live_ids():
        print(job_id)
