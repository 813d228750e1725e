"""Whether Slurm would take a job, and ever start it. By default it takes one that is over a limit, and lets it wait."""

import re
from collections.abc import Iterator, Mapping

from gpuyard.discovery.answers import Answers
from gpuyard.discovery.nodes import number
from gpuyard.findings import Finding, suggest
from gpuyard.interfaces.scout import Outlook
from gpuyard.plan.model import Job
from gpuyard.schedulers.slurm import directives, text
from gpuyard.schedulers.slurm.text import Record, gpus_by_type, listed, pairs, seconds
from gpuyard.spec.units import format_duration

_QOS = "Name,Flags,MaxWall,MaxTRES,MaxTRESPU,GrpTRES"
_ASSOCIATION = "Account,Partition,DefaultQOS,QOS,MaxWall,MaxTRES,GrpTRES"
_GPUS = "gres/gpu"
_MARGIN_S = 600


def questions(test: str) -> dict[str, str]:
    return {
        "test": test,
        "now": "date +%s",
        "partitions": "scontrol --all -o show partition",
        "enforced": "scontrol show config | grep AccountingStorageEnforce",
        "mpi": """scontrol show config | awk '/^MpiDefault/ {print $3}'; echo "${SLURM_MPI_TYPE:-}" """,
        "qos": f"sacctmgr -nP show qos format={_QOS}",
        "associations": f'sacctmgr -nP show assoc user="$(id -un)" format={_ASSOCIATION}',
        "reservations": "SLURM_TIME_FORMAT=%s scontrol -o show reservation",
        "nodes": "sinfo --all -hN -O 'Partition:60|,StateCompact:20|,Gres:200|,GresUsed:200'",
    }


def read(answers: Answers, job: Job) -> Outlook:
    asked, now = _options(job), int(number(answers["now"].text) or 0)
    partitions = text.records(answers["partitions"].text, "PartitionName")
    guess = re.search(r"to start at (\d+) .* in partition (\S+)", answers["test"].text)
    if "clusters" in asked:
        # The other answers are about this login node's own cluster.
        return Outlook(list(_refusal(answers, job)))
    name = asked.get("partition") or (guess and guess[2])
    partition = next((p for p in partitions if (p["PartitionName"] == name if name else p.get("Default") == "YES")), {})
    found = list(_limits(answers, job, asked, partition)) or list(_refusal(answers, job))
    found += _maintenance(answers, job, partition, now)
    gives_mpi = not answers["mpi"].text or bool({*answers["mpi"].text.split()} - {"none", "(null)"})
    starts_in = max(int(guess[1]) - now, 0) if guess and now else None
    return Outlook(found, _free_gpus(answers["nodes"].text, partition.get("PartitionName")), starts_in, gives_mpi)


def _options(job: Job) -> dict[str, str]:
    ours = {name: str(value) for name, value in directives.resources(job).items()}
    return {**job.script.request.options, **ours} if job.script else ours


def _refusal(answers: Answers, job: Job) -> Iterator[Finding]:
    said = answers["test"].output
    if not answers["test"].status or re.search("Unable to contact|timed out|not found|configuration source", said):
        return
    words = " ".join(
        dict.fromkeys(re.sub(r"(?m)^(sbatch: (error: )?|allocation failure: )", "", said).strip().splitlines())
    )
    key, fix, is_certain = "gpus", "Check its queue, GPUs, CPUs and memory against `gpuyard discover`.", True
    if "nvalid account" in words:
        yours = {row["Account"] for row in text.rows(answers["associations"].text, _ASSOCIATION)}
        key, fix = (
            "account",
            suggest(job.request.account or "", yours - {job.request.account or ""}, "Or give another `queue`."),
        )
    elif "nvalid partition" in words:
        names = (each["PartitionName"] for each in text.records(answers["partitions"].text, "PartitionName"))
        key, fix = "queue", suggest(job.request.queue or "", names)
    elif re.search(r"(?i)down|drain|inactive|reserved|busy|temporarily", words):
        key, fix, is_certain = "queue", "It may wait until that changes.", False
    cause = f"{job.subject}: Slurm says: {words[-300:].rstrip('.')}."
    yield job.origin.at(key).finding("refused", "error" if is_certain else "warning", cause, fix)


def _limits(answers: Answers, job: Job, asked: Mapping[str, str], partition: Record) -> Iterator[Finding]:
    every = {row["Name"]: row for row in text.rows(answers["qos"].text, _QOS)}
    rows = [
        row
        for row in text.rows(answers["associations"].text, _ASSOCIATION)
        if asked.get("account", row["Account"]).lower() == row["Account"]
        and row["Partition"] in ("", partition.get("PartitionName"))
    ]
    # A site's plugin may choose the account or the QOS, so they count only where there is no choice.
    association = rows[0] if len(rows) == 1 else {}
    allowed = listed(association.get("QOS"))
    own = every.get(asked.get("qos") or (allowed[0] if len(allowed) == 1 else association.get("DefaultQOS", "")), {})
    layers = [every.get(partition.get("QoS", ""), {}), own][:: -1 if "OverPartQOS" in own.get("Flags", "") else 1]
    is_enforced = re.search(r"limits|safe|all", answers["enforced"].text)
    layers = [*layers, association] if is_enforced else []
    request, is_unsure = job.request, not own and len(allowed) > 1
    needs = {
        _GPUS: ("gpus", request.gpus * request.nodes),
        "node": ("nodes", request.nodes),
        "cpu": ("cpus", (request.cpus or 0) * request.nodes),
    }
    over = []
    of_the_partition = f"the partition {partition.get('PartitionName')}"
    walls = [(seconds(layer.get("MaxWall")), _title(layer)) for layer in layers if layer.get("MaxWall")][:1]
    walls += [(seconds(partition.get("MaxTime")), of_the_partition)] * (
        "PartitionTimeLimit" not in own.get("Flags", "")
    )
    for most, whose in walls:
        if most and (request.time_s or 0) > most:
            over.append(("time", format_duration(most), whose, ", with `requeue` if it needs longer"))
    if (
        (nodes := number(partition.get("MaxNodes")))
        and request.nodes > nodes
        and "PartitionMaxNodes" not in own.get("Flags", "")
    ):
        over.append(("nodes", str(nodes), of_the_partition, ""))
    for resource, (key, need) in needs.items():
        for column in ("MaxTRES", "MaxTRESPU", "GrpTRES"):
            limits = [(number(pairs(layer.get(column)).get(resource)), _title(layer)) for layer in layers]
            limit, whose = next((each for each in limits if each[0] is not None), (None, ""))
            over += [(key, f"{limit} in all", whose, "")] if limit is not None and need > limit else []
    for key, amount, whose, hint in over:
        cause = f"{job.subject} asks for more `{key}` than {whose} allows, so it would never start."
        yield job.origin.at(key).finding(
            "over-limit", "warning" if is_unsure else "error", cause, f"Ask for at most {amount}{hint}."
        )


def _title(layer: Record) -> str:
    return f"the QOS {layer['Name']}" if "Name" in layer else f"your account {layer.get('Account')}"


def _maintenance(answers: Answers, job: Job, partition: Record, now: int) -> Iterator[Finding]:
    for each in text.records(answers["reservations"].text, "ReservationName"):
        start, end, flags = number(each.get("StartTime")), number(each.get("EndTime")), listed(each.get("Flags"))
        covers = "ALL_NODES" in flags or each.get("Nodes") == partition.get("Nodes")
        if "MAINT" in flags and covers and start and end and now < end and now + (job.request.time_s or 0) > start:
            wait = format_duration((end - now) // 60 * 60)
            cause = f"{job.subject} would run into the maintenance {each['ReservationName']}, so it waits for {wait}."
            fitting = (start - now - _MARGIN_S) // _MARGIN_S * _MARGIN_S
            fix = (
                f"With `time: {format_duration(fitting)}` it can start before."
                if fitting > 0
                else "Try another cluster."
            )
            yield job.origin.at("time").warning("maintenance", cause, fix)


def _free_gpus(listing: str, partition: str | None) -> int | None:
    rows = [cells for line in listing.splitlines() if len(cells := [cell.strip() for cell in line.split("|")]) == 4]
    own = [cells for cells in rows if cells[0].rstrip("*") == partition]
    free = (
        gpus_by_type(has).total() - gpus_by_type(used).total()
        for _, state, has, used in own
        if state in ("idle", "mix", "mix-")
    )
    return sum(free) if own else None
