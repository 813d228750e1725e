"""Whether PBS has the job's queue, and would take the job there. It has no dry run, and gives no guess of the start."""

from collections.abc import Iterator

from gpuyard.discovery.answers import Answers
from gpuyard.findings import Finding, suggest
from gpuyard.interfaces.scout import Outlook
from gpuyard.plan.model import Job
from gpuyard.plan.requests import scheduler_queue
from gpuyard.schedulers.pbs.discovery import Attributes, count, is_true, seconds, section, serves, table
from gpuyard.spec.units import format_duration


def read(answers: Answers, job: Job) -> Outlook:
    queues, name = section(answers["queues"], "Queue"), scheduler_queue(job)
    server: Attributes = next(iter(section(answers["server"], "Server").values()), {})
    if not queues or "@" in (name or ""):
        return Outlook()
    if name and name not in queues:
        return Outlook(
            [
                job.origin.at("queue").error(
                    "refused", f"{job.subject}: PBS has no queue `{name}`.", suggest(name, queues)
                )
            ]
        )
    queue = queues.get(name := name or str(server.get("default_queue")), {})
    nodes = [node for node in section(answers["nodes"], "nodes").values() if serves(node, name, queue)]
    free = (
        (count(table(node, "resources_available"), "ngpus") or 0)
        - (count(table(node, "resources_assigned"), "ngpus") or 0)
        for node in nodes
        if node.get("state") == "free"
    )
    return Outlook(list(_limits(job, name, queue, server)), sum(free) if nodes else None)


def _limits(job: Job, name: str, queue: Attributes, server: Attributes) -> Iterator[Finding]:
    most, request = table(server, "resources_max") | table(queue, "resources_max"), job.request
    if queue and not is_true(queue, "enabled"):
        yield job.origin.at("queue").error(
            "refused", f"{job.subject}: the queue `{name}` takes no jobs now.", "Give another."
        )
    limits = {
        "time": (request.time_s or 0, seconds(most.get("walltime"))),
        "gpus": (request.gpus * request.nodes, count(most, "ngpus")),
        "cpus": ((request.cpus or 0) * request.nodes, count(most, "ncpus")),
        "nodes": (request.nodes, count(most, "nodect")),
    }
    for key, (need, limit) in limits.items():
        if limit is not None and need > limit:
            cause = f"{job.subject} asks for more `{key}` than the queue {name} allows."
            amount = format_duration(limit) if key == "time" else f"{limit} in all"
            yield job.origin.at(key).error("over-limit", cause, f"Ask for at most {amount}.")
