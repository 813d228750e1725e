"""The order that `after` gives jobs."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from gpuyard.plan.model import Job


def parents_of(job: Job) -> list[str]:
    """Returns the full names of the jobs that it waits for, which are on its own cluster."""
    return [f"{name}@{job.cluster.name}" for name in job.spec.after]


def parents_first(jobs: Iterable[Job]) -> list[Job]:
    """Raises graphlib's CycleError for jobs that wait for each other."""
    by_name = {job.full_name: job for job in jobs}
    graph = {name: [parent for parent in parents_of(job) if parent in by_name] for name, job in by_name.items()}
    return [by_name[name] for name in TopologicalSorter(graph).static_order()]
