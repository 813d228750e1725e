"""The shell that runs in a job's container. Variables are set there, where no runtime can split or expand them."""

from collections.abc import Iterator

from gpuyard import shell
from gpuyard.execution import in_container
from gpuyard.execution.needs import Needs
from gpuyard.interfaces.runtime import runtime_of
from gpuyard.plan.model import Job


def environment(job: Job, needs: Needs) -> Iterator[str]:
    """Lines that set the job's own variables, and enter the folder that it starts in."""
    if needs.secrets:
        yield f'. "$GPUYARD_DIR/{needs.secrets.path}"'
    yield from shell.exports(job.env)
    folders = list(job.spec.pythonpath)
    if needs.code and job.notebook:
        folders.append("$CODE_DIR")
    if needs.venv:
        yield f'export VIRTUAL_ENV="$GPUYARD_DIR/{needs.venv.path}"'
        yield 'export PATH="$VIRTUAL_ENV/bin:$PATH"'
        # The image's own programs, such as torchrun, start the image's Python and must see it too.
        folders.append("$VIRTUAL_ENV/site-packages")
    yield from in_container.python_path(folders)
    starts_in = job.spec.workdir or ("$CODE_DIR" if needs.code and not job.notebook else "$OUTPUT_DIR")
    yield f"cd {shell.path(starts_in)}"


def start(job: Job) -> str:
    if job.spec.run:
        return in_container.runnable(job.spec.run)
    if job.notebook:
        return f"exec {in_container.jupyter(job.notebook.idle_timeout)}"
    return runtime_of(job.cluster.spec).entry_point(job.spec.args or ())
