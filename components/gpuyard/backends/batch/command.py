"""The shell that runs a job's command. Variables are set in its container, where no runtime splits or expands them."""

import re
from collections.abc import Callable, Iterator

from gpuyard import shell
from gpuyard.execution import in_container
from gpuyard.execution.needs import Needs
from gpuyard.execution.script import call
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.plan.model import Job, JobScript


def environment(job: Job, needs: Needs) -> Iterator[str]:
    """Lines that set the job's own variables, and enter the folder that it starts in."""
    if needs.secrets:
        yield f'. "$GPUYARD_DIR/{needs.secrets.path}"'
    yield from shell.exports(job.env)
    if needs.venv:
        yield f'export VIRTUAL_ENV="$GPUYARD_DIR/{needs.venv.path}"'
        yield 'export PATH="$VIRTUAL_ENV/bin:$PATH"'
    if needs.environment and job.image:
        yield call("activate", "gpuyard_activate", f'"{needs.environment.location}"')
    # The image's own programs, such as torchrun, start the image's Python and must see the virtualenv too.
    yield from in_container.surroundings(job, ["$VIRTUAL_ENV/site-packages"] if needs.venv else [])
    if job.script:
        yield from _as_if_submitted_here(job, job.script)


def _as_if_submitted_here(job: Job, script: JobScript) -> Iterator[str]:
    yield f'export {script.request.submit_variable}="$PWD"'
    if script.request.starts_in:
        yield f"cd {shell.path(script.request.starts_in)}"
    # A script that has its own variable of one of our names must find it as it would without us.
    if clashes := [
        name for name in ("RUN_ID", "OUTPUT_DIR", "CODE_DIR") if re.search(rf"\b{name}(=|:?[-=])", script.text)
    ]:
        yield f"unset {' '.join(name for name in clashes if name not in job.env)}"


def interpreter(script: JobScript) -> list[str]:
    """Returns the program that the first line names, with the one argument that Linux would give it."""
    found = re.match(r"#![ \t]*(\S+)[ \t]*(.*)", script.text)
    return [found[1], *filter(None, [found[2].rstrip()])] if found else ["/bin/bash"]


def start(job: Job, guarded: Callable[[str], str] = str) -> str | None:
    if job.script:
        return None
    if job.spec.run:
        return in_container.runnable(job.spec.run, guarded)
    if job.notebook:
        return f"exec {in_container.jupyter(job.notebook.idle_timeout)}"
    return runtime_of(job.cluster.spec).entry_point(job.spec.args or ())
