"""Slurm's commands, and what they answer."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.execution.run import PARENT_FAILED, TIME_LIMIT, WAITS_FOR_PARENT, QueueEntry, RunState
from gpuyard.findings import Finding
from gpuyard.interfaces.control import Holder
from gpuyard.interfaces.scheduler import Scheduler
from gpuyard.plan.model import Job, Plan, Request
from gpuyard.schedulers.slurm import checks, directives
from gpuyard.schedulers.slurm.text import ACCOUNTS
from gpuyard.spec.units import whole_number

if TYPE_CHECKING:
    from gpuyard.discovery.answers import Answers
    from gpuyard.discovery.draft import Survey
    from gpuyard.doctor.check import Check
    from gpuyard.importer.draft import Dialect
    from gpuyard.interfaces.scout import Outlook
    from gpuyard.spec.cluster import Cluster
    from gpuyard.spec.job_script import ScriptRequest

_STATES: dict[RunState, str] = {
    "queued": "PENDING REQUEUED REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD SPECIAL_EXIT EXPEDITING",
    "running": "RUNNING COMPLETING CONFIGURING RESIZING SIGNALING STAGE_OUT STOPPED SUSPENDED",
    "succeeded": "COMPLETED",
    "failed": "FAILED TIMEOUT OUT_OF_MEMORY NODE_FAIL BOOT_FAIL DEADLINE PREEMPTED",
    "cancelled": "CANCELLED REVOKED",
}
_STATE = {word: state for state, words in _STATES.items() for word in words.split()}
_NEVER = "DependencyNeverSatisfied"
_MEANINGS = {
    "Resources": "waiting for nodes to come free",
    "Priority": "other jobs are ahead of it",
    "Dependency": WAITS_FOR_PARENT,
    _NEVER: "the job that it comes after failed, so it will never start",
    "PartitionTimeLimit": "its time is over the queue's limit, so it will never start",
    "PartitionNodeLimit": "its nodes are over the queue's limit, so it will never start",
    "JobLaunchFailure": "its script was killed, or its log can't be written",
    "TIMEOUT": TIME_LIMIT,
}

# These variables would beat a script's directives, or hide jobs from the commands.
_FORGET = r"""for name in $(env | sed -nE 's/^(S(BATCH|QUEUE|ACCT|CANCEL)_[A-Z_]*)=.*/\1/p'); do unset "$name"; done"""
# Within an allocation, these would make a new job or step inherit a part of its request.
_LEAVE = r"""[ -z "${SLURM_JOB_ID:-}" ] || unset CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES \
    $(env | sed -nE '/^SLURM_(CONF|CONF_SERVER|JWT|MPI_TYPE)=/d; s/^((SLURM|SRUN|PMIX?)_[A-Z_0-9]*)=.*/\1/p')"""
_DEFAULTS = ("account", "qos", "wckey")
"""The user's SBATCH_ variable for each of these counts wherever the job doesn't say."""
_ONLY_FOR_SBATCH = (
    "requeue no-requeue array kill-on-invalid-dep get-user-env export-file ignore-pbs parsable wait wait-all-nodes"
    " batch input error open-mode signal hold"
)
_MEMBERS = '"${GPUYARD_DIR:-}"/.gpuyard/slurm-clusters'
"""This file lists the other clusters to which sbatch has sent a job."""
_MEMBER_MARK = "gpuyard-member "


def _sbatch(script: str, options: str) -> str:
    """`script` is shell that prints the script."""
    defaults = " ".join(f'{name}="${{SBATCH_{name.upper()}:-}}"' for name in _DEFAULTS)
    short = {"account": "|-A", "qos": "|-q"}
    kept = (
        f"""[ -z "${name}" ] || {script} | grep -qE '^#SBATCH( .*)? (--{name}{short.get(name, "")})' ||"""
        f' export SBATCH_{name.upper()}="${name}"'
        for name in _DEFAULTS
    )
    return "\n".join([defaults, _FORGET, _LEAVE, *kept, f"sbatch {options}"])


def _on_each_member(command: str) -> str:
    """The command has "$@" among its options."""
    return f"""{_FORGET}
ask() {{ {command}; }}
ask && for member in $(cat {_MEMBERS} 2>/dev/null); do echo "{_MEMBER_MARK}$member" && ask -M "$member" || exit; done"""


def _rows(text: str, columns: int) -> Iterator[tuple[str, list[str]]]:
    member = ""
    for line in text.splitlines():
        member = line.removeprefix(_MEMBER_MARK) if line.startswith(_MEMBER_MARK) else member
        yield member, line.split("|", columns - 1)


def _on(member: str) -> str:
    return f"-M {shell.quote(member)} " if member else ""


def _is_only_for_sbatch(name: str) -> bool:
    return any(option == name or (len(name) > 4 and option.startswith(name)) for option in _ONLY_FOR_SBATCH.split())


def _holder(*row: str) -> Holder:
    job_id, user, word, used, nodes, cpus, queue, in_all, on_each, where, name = row
    count, state = whole_number(nodes.partition("-")[0]) or 1, _STATE.get(word, "unknown")
    # Only a site that accounts for GPUs has them among a job's totals.
    total, each = re.search(r"gres/gpu=(\d+)", in_all), re.search(r"gpu(?::[^:,=]+)??(?:[:=](\d+))?(?:,|$)", on_each)
    gpus = math.ceil(int(total[1]) / count) if total else int(each[1] or 1) if each else 0
    request = Request("job", count, gpus, cpus=(whole_number(cpus) or 0) / count or None, queue=queue)
    parts = reversed(re.findall(r"\d+", used))
    age = sum(int(part) * seconds for part, seconds in zip(parts, (1, 60, 3600, 86400), strict=False))
    return Holder(
        user,
        f"{name.removesuffix('|')}@{job_id}",
        state,
        request,
        age if state == "running" else None,
        where=where or None,
    )


def _entry(job_id: str, word: str, reason: str, exit_code: int | None = None, tag: str = "") -> QueueEntry:
    state = _STATE.get(word, "unknown")
    if (word, reason) == ("CANCELLED", _NEVER):
        return QueueEntry(job_id, state, PARENT_FAILED, exit_code, tag)
    if word not in ("PENDING", "FAILED", "COMPLETED", "RUNNING", "CANCELLED"):
        reason = word
    elif word not in ("PENDING", "FAILED") or reason in ("None", "NonZeroExitCode"):
        reason = ""
    explained = f"{reason}: {_MEANINGS[reason]}" if reason in _MEANINGS else reason
    return QueueEntry(job_id, state, explained or None, exit_code, tag)


class Slurm(Scheduler):
    directive_mark, submit_program, cancel_program = "#SBATCH", "sbatch", "scancel"
    # Slurm's default MaxArraySize.
    most_points = 1001
    mpi_flavours = ("default", "pmix", "pmi2", "mpirun")
    unconfigured = ("Could not establish a configuration source",)
    silent = ("Unable to contact slurm controller", "Socket timed out")
    # A job can run in a hidden partition.
    doctor_questions: Mapping[str, str] = {"partitions": "scontrol --all -o show partition", "accounts": ACCOUNTS}

    def check(self, plan: Plan) -> Iterator[Finding]:
        return checks.check(plan)

    def directives(self, job: Job, folder: str, tag: str) -> list[str]:
        return directives.of_script(job, folder, tag)

    def read_script(self, text: str, file: str, cluster: "Cluster") -> "ScriptRequest":
        from gpuyard.importer.header import request_of

        return request_of(text, file, self.dialect(), cluster.as_a(BatchCluster))

    def script_values(self, job: Job) -> dict[str, str | int]:
        warning = job.script.request.options.get("signal", "") if job.script else ""
        return {
            "cpus_per_task": str(directives.cpu_option(job).get("cpus-per-task", "")),
            "warned_by_term": bool(re.match(r"(?i)R?BR?:((SIG)?TERM|15)\b", warning)),
        }

    def log_pattern(self, name: str, job_id: str, point: int | None = None) -> str:
        return f"{name}-{job_id}.out {name}-{job_id}_*.out" if point is None else f"{name}-{job_id}_{point}.out"

    def submit(self, script: str, after: Sequence[str] = (), even_if_failed: bool = False) -> str:
        condition = "afterany" if even_if_failed else "afterok"
        waiting = f"--dependency={condition}:{':'.join(after)} --kill-on-invalid-dep=yes " if after else ""
        return f"""id=$({_sbatch(f"cat {script}", f"--parsable {waiting}{script}")}) || exit
id=$(echo "$id" | tail -n 1)
case $id in *';'*) grep -qsxF "${{id#*;}}" {_MEMBERS} || echo "${{id#*;}}" >>{_MEMBERS} ;; esac
id=${{id%%;*}}"""

    def cancel(self, ids: Sequence[str], member: str = "") -> str:
        return f"{_FORGET}\nscancel {_on(member)}{shell.join(ids)}"

    def live_query(self) -> str:
        return _on_each_member(
            """squeue "$@" --noheader --all --user="$(id -un)" --states=all --format='%F|%T|%r|%k'"""
        )

    def read_live(self, text: str) -> list[QueueEntry]:
        rows = _rows(text, 4)
        return [
            replace(_entry(row[0], row[1], row[2], None, row[3]), member=member)
            for member, row in rows
            if len(row) == 4
        ]

    def holders_query(self, accounts: Sequence[str], cluster: "Cluster") -> str:
        columns = "JobArrayID UserName State TimeUsed NumNodes NumCPUs Partition tres-alloc tres-per-node NodeList Name"
        options = ["--noheader", "--all", "--Format=" + ",".join(f"{name}:|" for name in columns.split())]
        options += ["--account=" + ",".join(accounts)] if accounts else []
        return _on_each_member(f'squeue "$@" {shell.join(options)}')

    def read_holders(self, text: str) -> list[Holder]:
        return [_holder(*row) for _, row in _rows(text, 11) if len(row) == 11]

    def history_query(self, ids: Sequence[str]) -> str:
        ask = f'sacct "$@" -X -n -P --jobs={shell.quote(",".join(ids))} --format=JobID,State,ExitCode,Submit,Reason'
        # SubmitLine came with Slurm 21.08.
        return "export SLURM_TIME_FORMAT=%s\n" + _on_each_member(f"{ask},SubmitLine 2>/dev/null || {ask}")

    def read_history(self, text: str) -> list[QueueEntry]:
        found = []
        for member, row in _rows(text, 6):
            job_id, state, ending, submitted, waited_for, command = [*row, *[""] * 5][:6]
            if ending and state.strip():
                word, (status, _, signal) = state.split()[0], ending.partition(":")
                # A job that timed out or was cancelled has 0:0, and one whose log can't be opened 0:53.
                code = whole_number(status) if word in ("COMPLETED", "FAILED") and signal == "0" else None
                reason = "JobLaunchFailure" if word == "FAILED" and code is None else ""
                # A person's cancel reads "CANCELLED by UID", so this one is Slurm's own.
                reason = _NEVER if state == "CANCELLED" and waited_for.startswith("Dependency") else reason
                entry = _entry(job_id.partition("_")[0], word, reason, code)
                found.append(replace(entry, member=member, submitted=whole_number(submitted), command=command))
        return found

    def interactive(self, job: Job, script: str, tag: str, terminal: bool) -> str:
        options = {"job-name": f"{job.name}-shell", "comment": tag, **directives.resources(job), "pty": terminal}
        own = {name: value for name, value in options.items() if value and not _is_only_for_sbatch(name)}
        words = [f"--{name}" + ("" if value is True else f"={value}") for name, value in own.items()]
        defaults = (f'${{SBATCH_{name.upper()}:+"--{name}=$SBATCH_{name.upper()}"}}' for name in _DEFAULTS)
        return f"{_LEAVE}\nsrun {' '.join(defaults)} {shell.join(words)} bash {script}"

    def join(self, job_id: str, script: str, terminal: bool, member: str = "") -> str:
        # Without --mem, a second step is refused where memory goes by CPU.
        step = "--overlap --nodes=1 --ntasks=1 --relative=0 --mem=0" + " --pty" * terminal
        return f"{_LEAVE}\nsrun {_on(member)}--jobid={shell.quote(job_id)} {step} bash {script}"

    def doctor(self, answers: "Answers", cluster: "Cluster", jobs: Sequence[Job]) -> Iterator["Check"]:
        from gpuyard.schedulers.slurm import doctor

        return doctor.check(answers, cluster, jobs)

    def outlook_questions(self, job: Job, header: str) -> Mapping[str, str]:
        from gpuyard.schedulers.slurm import outlook

        test = _sbatch('printf %s "$header"', '--test-only 2>&1 <<<"$header"')
        return outlook.questions(f"header={shell.quote(header)}\nexport SLURM_TIME_FORMAT=%s\n{test}")

    def outlook(self, answers: "Answers", job: Job) -> "Outlook":
        from gpuyard.schedulers.slurm import outlook

        return outlook.read(answers, job)

    def survey(self) -> "Survey":
        from gpuyard.schedulers.slurm.discovery import SURVEY

        return SURVEY

    def dialect(self) -> "Dialect":
        from gpuyard.schedulers.slurm.importing import DIALECT

        return DIALECT
