"""The `where` command."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from statistics import median
from typing import Any

from gpuyard.cli import one_run, options
from gpuyard.cli.session import Session
from gpuyard.cli.table import table
from gpuyard.findings import GpuyardError, errors_in
from gpuyard.history.record import records_of
from gpuyard.plan.model import Job
from gpuyard.remote.threads import side_by_side
from gpuyard.rules.cost import Cost, cost_of
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry
from gpuyard.spec.units import format_duration

_HEADER = ("CLUSTER", "QUEUE", "FITS", "COST", "FREE GPUS", "START (A GUESS)", "YOUR WAITS", "NOTE")


def where(name: options.Name, stack: options.Stack = None, as_json: options.Json = False) -> None:
    """Compare the stack's clusters and queues for a job: whether it fits, its cost, and how soon it may start."""
    session = Session(stack)
    jobs = [job for job in session.plan.jobs if job.name == name and not job.notebook] or [session.job(name)]
    answers = side_by_side(session.clusters(None), lambda cluster: list(_places(session, jobs, cluster)))
    places = [place for each in answers for place in each]
    print(json.dumps({"places": places}, indent=2) if as_json else table(_HEADER, list(map(_row, places))))


def _places(session: Session, jobs: list[Job], cluster: Entry[Cluster]) -> Iterator[dict[str, Any]]:
    declared = next((job for job in jobs if job.cluster.name == cluster.name), jobs[0])
    moved = {} if declared.cluster.name == cluster.name else one_run.adapted(declared, cluster)
    waits, silence = dict[str | None, list[int]](), None
    try:
        waits = _waits(session, cluster)
    except GpuyardError as error:
        silence = error.cause
    for queue in (
        list(cluster.spec.queues)
        if cluster.spec.capabilities.honours("job", "queue") and cluster.spec.queues
        else [None]
    ):
        plan, job = one_run.planned(session.plan, declared, cluster, moved | ({"queue": queue} if queue else {}))
        findings, outlook = errors_in(plan.findings), None
        # A failed login is not tried again.
        if job and not findings and not silence:
            try:
                findings = (outlook := session.control(cluster).scout(job).outlook()).findings
            except GpuyardError as error:
                silence = error.cause
        name, cost = job.request.queue if job else queue, job and cost_of(job)
        notes = [
            each.message.removeprefix(job.subject if job else "").lstrip(": ")
            for each in errors_in(findings) or findings
        ]
        yield {
            "cluster": cluster.name,
            "queue": name,
            "fits": False if errors_in(findings) else None if silence else True,
            "note": next(iter(notes), silence),
            "cost": asdict(cost) if cost and not errors_in(findings) else None,
            "free_gpus": outlook and outlook.free_gpus,
            "guessed_start_s": outlook.starts_in_s if outlook and not errors_in(findings) else None,
            "past_waits": {"runs": len(waits[name]), "median_s": median(waits[name])} if name in waits else None,
        }


def _waits(session: Session, cluster: Entry[Cluster]) -> dict[str | None, list[int]]:
    """A run that came after another has also waited for that one."""
    found: dict[str | None, list[int]] = {}
    for record in records_of(session.control(cluster), (), with_former_jobs=True):
        if record.made and not record.made.parents and record.run.submitted and record.run.started:
            found.setdefault(record.made.request["queue"], []).append(record.run.started - record.run.submitted)
    return found


def _row(place: dict[str, Any]) -> list[object]:
    start, waits = place["guessed_start_s"], place["past_waits"]
    return [
        place["cluster"],
        place["queue"],
        {True: "yes", False: "no", None: "unknown"}[place["fits"]],
        place["cost"] and Cost(**place["cost"]),
        place["free_gpus"],
        None if start is None else "now" if start < 60 else f"in {format_duration(start // 60 * 60)}",
        waits and f"{format_duration(int(waits['median_s']))}, of {waits['runs']}",
        place["note"] and " ".join(place["note"].split()),
    ]
