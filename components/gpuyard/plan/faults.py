"""A short way for the checks of back ends, schedulers and runtimes to report errors in a workload."""

from collections.abc import Iterator

from gpuyard.findings import Finding, KeyPath
from gpuyard.plan.model import AnyWorkload

Fault = tuple[str | KeyPath, str, str, str]
"""A fault is the key that has it, a rule, a cause and a fix."""


def as_errors(workload: AnyWorkload, *faults: Fault) -> Iterator[Finding]:
    for key, rule, cause, fix in faults:
        origin = workload.origin.at(key) if isinstance(key, str) else workload.origin.at(*key)
        yield origin.error(rule, f"{workload.subject}: {cause}", fix)
