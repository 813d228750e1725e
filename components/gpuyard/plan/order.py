"""The order that `after` gives jobs."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from gpuyard.plan.model import Job


def parents_first(jobs: Iterable[Job]) -> list[Job]:
    """Raises graphlib's CycleError for jobs that wait for each other."""
    by_name = {job.name: job for job in jobs}
    graph = {name: [parent for parent in job.spec.after if parent in by_name] for name, job in by_name.items()}
    return [by_name[name] for name in TopologicalSorter(graph).static_order()]
