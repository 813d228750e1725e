"""PBS's commands, and what they answer."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution import layout
from gpuyard.execution.run import PARENT_FAILED, TIME_LIMIT, WAITS_FOR_PARENT, QueueEntry
from gpuyard.execution.tags import TAG
from gpuyard.findings import Finding
from gpuyard.interfaces.control import Holder
from gpuyard.interfaces.scheduler import Scheduler
from gpuyard.plan.model import Job, Plan, Request
from gpuyard.plan.requests import tasks_per_node
from gpuyard.schedulers.pbs import checks, directives
from gpuyard.schedulers.pbs.cluster import ON_PATH, PbsCluster
from gpuyard.spec.units import whole_number

if TYPE_CHECKING:
    from gpuyard.discovery.answers import Answers
    from gpuyard.discovery.draft import Survey
    from gpuyard.importer.draft import Dialect
    from gpuyard.interfaces.scout import Outlook
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.job_script import ScriptRequest


# With several ids it needs -E, without which some versions print only the first job that they find.
_QSTAT = "qstat -f -F json"
_UNKNOWN_JOB, _FINISHED_JOB, _EXITING_JOB = 153, 35, 168
_NO_HISTORY = "not configured to maintain job history"
_OUT_OF_TIME = -29
_DELETED_SUBSTATE = "91"


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Reads the answer line by line, since one job's variables can make all of it invalid as JSON."""
    _, *pieces = re.split(r'(?m)^[ \t]*"(\d+(?:\[\d*\])?(?:\.[^"\n]*)?)":\s*\{[ \t\r]*$', text)
    return zip(pieces[::2], pieces[1::2], strict=True)


def _read(text: str) -> list[QueueEntry]:
    return [_entry(job_id, block) for job_id, block in _blocks(text)]


def _field(block: str, name: str) -> str:
    # The job's variables are indented further, and may have the names of its fields.
    indent = found[1] if (found := re.search(r'(?m)^([ \t]*)"', block)) else ""
    written = f"\n{block}".partition(f'\n{indent}"{name}":')[2].partition("\n")[0]
    return written.strip().removesuffix(",").removeprefix('"').removesuffix('"')


def _holder(job_id: str, block: str) -> Holder:
    asked, used = (block.partition(f'"{name}":')[2].partition("\n")[2] for name in ("Resource_List", "resources_used"))
    asked, used, state = asked.partition("}")[0], used.partition("}")[0], _entry(job_id, block).state
    nodes, gpus, cpus = (whole_number(_field(asked, name)) or 0 for name in ("nodect", "ngpus", "ncpus"))
    request = Request(
        "job",
        nodes or 1,
        math.ceil(gpus / (nodes or 1)),
        cpus=cpus / (nodes or 1) or None,
        queue=_field(block, "queue"),
    )
    clock = reversed(re.findall(r"\d+", _field(used, "walltime")))
    age = sum(int(part) * 60**place for place, part in enumerate(clock)) if state == "running" else None
    where = ",".join(dict.fromkeys(re.findall(r"([^+/]+)/", _field(block, "exec_host")))) or None
    name = f"{_field(block, 'Job_Name')}@{job_id.partition('.')[0]}"
    return Holder(_field(block, "Job_Owner").partition("@")[0] or None, name, state, request, age, where=where)


def _entry(job_id: str, block: str) -> QueueEntry:
    field = partial(_field, block)
    letter, comment, status = field("job_state"), field("comment").strip(), field("Exit_status")
    tag = found[1] if (found := re.search(rf"GPUYARD_TAG\W+({TAG.pattern})", block)) else ""
    if letter in ("R", "E", "B", "S", "U"):
        return QueueEntry(job_id, "running", "suspended" if letter in "SU" else None, tag=tag)
    if letter in ("Q", "H", "W", "T", "M"):
        held = WAITS_FOR_PARENT if "after" in field("depend") else "held"
        waiting = {"H": held, "W": "waiting for its start time"}.get(letter)
        return QueueEntry(job_id, "queued", comment or waiting, tag=tag)
    if letter not in ("F", "X"):
        return QueueEntry(job_id, "unknown", f"its PBS state is `{letter}`", tag=tag)
    if field("substate") == _DELETED_SUBSTATE:
        return QueueEntry(job_id, "cancelled", tag=tag)
    if not status:
        return QueueEntry(job_id, "cancelled", PARENT_FAILED, tag=tag)
    if (code := whole_number(status)) is None:
        return QueueEntry(job_id, "unknown", f"its PBS exit status is `{status}`", tag=tag)
    if code < 0:
        reason = TIME_LIMIT if code == _OUT_OF_TIME else comment.rpartition(" and ")[2]
        return QueueEntry(job_id, "failed", reason, tag=tag)
    lost_log = "its log could not be delivered" if field("Stageout_status") == "0" else None
    return QueueEntry(job_id, "failed" if code else "succeeded", lost_log, code, tag)


def _with_history(ids: str) -> str:
    """Where the server keeps no history, -x shows no job at all, not even a live one, and exits with 0."""
    return f"""{{ said=$({_QSTAT} -x -E {ids} 2>&1 >&3); status=$?; }} 3>&1
case $said in *'{_NO_HISTORY}'*) {_QSTAT} -E {ids} ;; *) exit $status ;; esac"""


class Pbs(Scheduler):
    directive_mark, submit_program, cancel_program = "#PBS", "qsub", "qdel"
    # PBS's default max_array_size.
    most_points = 10000
    silent = ("cannot connect to server",)

    def check(self, plan: Plan) -> Iterator[Finding]:
        return checks.check(plan)

    def directives(self, job: Job, folder: str, tag: str) -> list[str]:
        return directives.of_script(job, folder, tag)

    def read_script(self, text: str, file: str, cluster: "Cluster") -> "ScriptRequest":
        from gpuyard.importer.header import request_of

        return request_of(text, file, self.dialect(), cluster.as_a(BatchCluster))

    def script_values(self, job: Job) -> dict[str, str | int]:
        tasks = tasks_per_node(job)
        return {"threads_per_task": max(int(job.request.cpus or 1) // tasks, 1)} if tasks > 1 else {}

    def log_pattern(self, name: str, job_id: str, point: int | None = None) -> str:
        number = re.split(r"\D", job_id)[0]
        # A single point is no array.
        return f"{number}.*OU " * (not point) + (f"{number}\\[*.OU" if point is None else f"{number}\\[{point}\\]*.OU")

    def submit(self, script: str, after: Sequence[str] = (), even_if_failed: bool = False) -> str:
        condition = "depend=afterany" if even_if_failed else "depend=afterok"
        waiting = f"-W {shell.quote(':'.join([condition, *after]))} " if after else ""
        # A server that keeps no history also forgets a job that has just finished, but that has left a log.
        return f"""{ON_PATH}
id=$(qsub {waiting}{script}) || exit
sleep 1
({_with_history('"$id"')}) >/dev/null 2>&1
if [ $? = {_UNKNOWN_JOB} ] && ! ls {layout.LOGS} | grep -q "^${{id%%[!0-9]*}}[.[]"; then
    echo "It got the id $id and vanished: no queue takes its time or its resources, or one is misspelt." >&2
    exit 1
fi"""

    def cancel(self, ids: Sequence[str], member: str = "") -> str:
        ended = f"{_FINISHED_JOB} | {_EXITING_JOB} | {_UNKNOWN_JOB}"
        return f"{ON_PATH}\nqdel {shell.join(ids)} || case $? in {ended}) ;; *) exit 1 ;; esac"

    def live_query(self) -> str:
        return f"""{ON_PATH}
set -f
ids=$(qselect -u "$(id -un)") || exit
[ -z "$ids" ] || {_QSTAT} -E $ids || case $? in {_UNKNOWN_JOB} | {_FINISHED_JOB}) ;; *) exit 1 ;; esac"""

    def read_live(self, text: str) -> list[QueueEntry]:
        return _read(text)

    def holders_query(self, accounts: Sequence[str], cluster: "Cluster") -> str:
        option = f"-{cluster.as_a(PbsCluster).pbs.account_option}"
        selections = " && ".join(shell.join(["qselect", option, account]) for account in accounts) or "qselect"
        return f"""{ON_PATH}
set -f
ids=$({selections}) || exit
[ -z "$ids" ] || echo "$ids" | xargs {_QSTAT} -E || true"""

    def read_holders(self, text: str) -> list[Holder]:
        return [_holder(job_id, block) for job_id, block in dict(_blocks(text)).items()]

    def history_query(self, ids: Sequence[str]) -> str:
        return f"{ON_PATH}\n{_with_history(shell.join(ids))}"

    def read_history(self, text: str) -> list[QueueEntry]:
        return _read(text)

    def interactive(self, job: Job, script: str, tag: str, terminal: bool) -> str:
        options = [("N", f"{job.name}-shell"), *directives.resources(job), ("v", f"GPUYARD_TAG={tag}")]
        words = shell.join(word for flag, value in options for word in (f"-{flag}", value) if word is not None)
        if terminal:
            # qsub -I always exits with 0, so the script leaves its status in a file.
            keep = shell.quote('bash "$0"; echo $? >"$0.status"')
            return (
                f"{ON_PATH}\nqsub -I {words} -- /bin/bash -c {keep} {script} && exit $(cat {script}.status || echo 1)"
            )
        block = f"qsub -W block=true {words} -j oe -k doe -o {script}.log {script} >{script}.id"
        # The end of qsub is not the end of its job.
        block = f"trap {shell.quote(f'qdel $(cat {script}.id); exit 143')} TERM\n{block}"
        return f"{ON_PATH}\n{block}\nstatus=$?\n[ ! -e {script}.log ] || cat {script}.log\nexit $status"

    def outlook_questions(self, job: Job, header: str) -> Mapping[str, str]:
        from gpuyard.schedulers.pbs.discovery import QUESTIONS

        return QUESTIONS

    def outlook(self, answers: "Answers", job: Job) -> "Outlook":
        from gpuyard.schedulers.pbs import outlook

        return replace(outlook.read(answers, job), gives_mpi=False)

    def survey(self) -> "Survey":
        from gpuyard.schedulers.pbs.discovery import SURVEY

        return SURVEY

    def dialect(self) -> "Dialect":
        from gpuyard.schedulers.pbs.importing import DIALECT

        return DIALECT
