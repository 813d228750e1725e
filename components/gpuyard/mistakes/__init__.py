"""Mistakes in what a job runs, found on this machine by reading its shell and its Python.

An error here is certain to fail the job. What is only likely to is a warning, and what may well be right is nothing.
"""

from collections.abc import Iterator
from dataclasses import replace

from gpuyard.findings import Finding
from gpuyard.mistakes import gpus, mpi, packages, python_faults, shell_faults
from gpuyard.mistakes.reading import read
from gpuyard.plan.model import Plan


def as_warnings(plan: Plan) -> Iterator[Finding]:
    """A stack that has passed `check` must go on passing. Guesses stand in for what only its cluster could tell."""
    for job in (job for job in plan.jobs if not job.notebook):
        reading = read(plan, job)
        found = [*shell_faults.check(reading), *gpus.check(reading), *python_faults.check(reading)]
        found += [*shell_faults.unset_variables(reading), *packages.check(reading), *mpi.check(reading)]
        # The stack's own checks have named what is ignored.
        yield from (replace(each, severity="warning") for each in found if each.rule != "ignored-file")
