"""The `preflight` command, and the preflight that comes before a submission."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.findings import Finding, GpuyardError, counted, errors_in
from gpuyard.plan.model import Job

Skipped = Annotated[
    bool, typer.Option("--no-preflight", envvar="GPUYARD_NO_PREFLIGHT", help="Don't look for mistakes first.")
]


def preflight(
    name: options.Name, stack: options.Stack = None, cluster: options.Cluster = None, as_json: options.Json = False
) -> None:
    """Look for what would fail a job on its cluster, running none of its code."""
    session = Session(stack, cluster, must_be_valid=True)
    session.control((job := session.job(name)).cluster).confirm_current(job, but_for_code=True)
    errors = len(errors_in(found := findings_of(session, job, anew=True)))
    if as_json:
        print(json.dumps({"findings": list(map(asdict, found))}, indent=2))
    else:
        counts = f"{counted(errors, 'error', 'no')}, {counted(len(found) - errors, 'warning', 'no')}"
        print(*found, f"{job.subject}: {counts}", sep="\n\n")
    raise typer.Exit(1 if errors else 0)


def findings_of(session: Session, job: Job, anew: bool = False) -> list[Finding]:
    from gpuyard import preflight

    return preflight.preflight(session.plan, job, session.control(job.cluster), anew)


def read_ahead(session: Session, name: str) -> None:
    """Loads the preflight and parses the job's Python while the login is still on its way."""
    from gpuyard import preflight

    for job in [job for job in session.jobs if job.name == name][:1]:
        preflight.read_ahead(session.plan, job)


def stop_on_errors(session: Session, job: Job) -> None:
    for finding in (found := findings_of(session, job)):
        say(str(finding))
    if errors_in(found):
        raise GpuyardError(f"`{job.name}` was not submitted.", "Mend that. If it is wrong, add --no-preflight.")


def only_tell(session: Session, job: Job) -> None:
    """`submit` has never refused these, nor failed for want of a look."""
    try:
        for finding in findings_of(session, job):
            say(str(finding))
    except GpuyardError as error:
        say(f"warning: there was no preflight: {error.cause}")
