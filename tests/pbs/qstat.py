import getopt
import json
import re

from . import spool
from .recordings import CASES, SERVER, RecordedError, fail_if, has_fault


def main(arguments):
    pairs, ids = getopt.getopt(arguments, "EfF:x")
    flags = dict(pairs)
    assert (flags.get("-F"), bool(ids)) == ("json", True), "only `qstat -f -F json ID...` is replayed"
    if "-f" not in flags:
        raise RecordedError("list-json-without-f")
    fail_if("server-down", "server-down-qstat-json")
    if "-x" in flags:
        fail_if("history-off", "history-off-x", ("1.pbs-server", ids[0]))
    known = [job for job_id in ids if (job := spool.load(job_id))]
    shown = [job for job in known if "-x" in flags or not spool.flag(job["id"], "finished").exists()]
    if not shown and known and not has_fault("history-off"):
        raise RecordedError("stat-finished-without-x", ("1.pbs-server", known[0]["id"]))
    if not shown:
        raise RecordedError("stat-unknown", ("9999.pbs-server", ids[0]))
    jobs = {job["id"]: _described(job) for job in (shown if "-E" in flags else shown[:1])}
    print(json.dumps(json.loads(CASES["empty-json"]["stdout"]) | {"Jobs": jobs}, indent="\t", separators=(",", ":\t")))


def _totals(job):
    """The server adds up what the chunks ask for."""
    count = int(found[1]) if (found := re.match(r"(\d+):", job["resources"].get("select", ""))) else 1
    return {"nodect": count} | {
        name: int(job["chunk"][name]) * count for name in ("ncpus", "ngpus") if name in job["chunk"]
    }


def _described(job):
    """The recording of a job in the same state, with this one's particulars."""
    text = CASES[job["case"]]["stdout"].replace("cuda60", job["chunk"].get("gpu_cap", ""))
    (fields,) = json.loads(text.replace("node1", "gn1").replace("node2", "gn1"))["Jobs"].values()
    fields |= {"Job_Name": job["name"], "Resource_List": job["resources"] | _totals(job)}
    fields["Variable_List"] |= job["variables"]
    if job["parents"]:
        fields["depend"] = ":".join(["afterok", *(f"{parent}@{SERVER}" for parent in job["parents"])])
    if "status" in job:
        fields["Exit_status"] = job["status"]
    return fields
