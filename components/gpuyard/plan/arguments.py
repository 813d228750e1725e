"""Giving one run of a job its own arguments, or only some of its points."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.plan.model import Job
from gpuyard.shell_syntax.pipelines import chains
from gpuyard.shell_syntax.statements import statements

_ARGUMENT = re.compile(r"\$\{?[@*#1-9]")
_LITERAL = re.compile(r"""\\.|'[^']*'|("(?:\\.|[^"\\])*")|(?<!\S)#[^\n]*""", re.S)


def with_arguments(job: Job, arguments: Sequence[str]) -> Job:
    """They take the place of a `script`'s `args`, and follow those of an entry point."""
    if not arguments:
        return job
    spec, run = job.spec, job.spec.run
    job = replace(job, one_run=replace(job.one_run, arguments=tuple(arguments), written_command=run))
    if run is None:
        before = () if job.script else spec.args or ()
        return replace(job, spec=spec.model_copy(update={"args": (*before, *arguments)}))
    if _ARGUMENT.search(_LITERAL.sub(r"\1", run)):
        return job
    commands = [command for chain in chains(run) for stages in chain.pipelines for command in stages]
    is_alone = sum(bool(statement.tokens) for statement in statements(run)) == 1
    if len(commands) != 1 or not commands[0].words or not is_alone:
        cause = f"{job.subject}: its `run` has several commands, so it is not clear which takes the arguments."
        raise GpuyardError(cause, 'Write "$@" where they belong.')
    end = commands[0].end
    return replace(job, spec=spec.model_copy(update={"run": f"{run[:end]} {shell.join(arguments)}{run[end:]}"}))


def with_only(job: Job, points: Sequence[int]) -> Job:
    if job.script:
        cause = f"{job.subject}: a `script` runs all of its array, so gpuyard can't run only some points."
        raise GpuyardError(cause, "Change its own directive, and use `gpuyard run`.")
    request = replace(job.request, points=len(points))
    return replace(job, request=request, one_run=replace(job.one_run, points=tuple(points)))
