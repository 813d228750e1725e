"""Directives that a site accepts, and then never satisfies."""

from collections.abc import Iterator
from fnmatch import fnmatch

from gpuyard.findings import Finding
from gpuyard.plan.directives import passed_through
from gpuyard.plan.model import Job


def check(job: Job) -> Iterator[Finding]:
    for name, value in passed_through(job).items():
        for trap in job.cluster.spec.refuses:
            matches = any(fnmatch(choice.strip(" '\""), trap.values) for choice in str(value).split(","))
            if name.rpartition(".")[2].lower() == trap.directive and matches:
                cause = f"{job.subject} has {trap.directive}={value}. {trap.reason}"
                yield job.origin.at("directives", name).finding("site-trap", trap.severity, cause, trap.fix)
