"""The shell that runs in a job's container. Variables are set there, where no runtime can split or expand them."""

from collections.abc import Iterator

from gpuyard import shell
from gpuyard.execution import in_container
from gpuyard.plan.artifacts import Needs
from gpuyard.plan.model import Job
from gpuyard.plan.sweeps import axes
from gpuyard.runtimes.podman_hpc import runtime


def command(job: Job, needs: Needs) -> str:
    starts_in = job.spec.workdir or ("$CODE_DIR" if needs.code and not job.notebook else "$OUTPUT_DIR")
    return "\n".join([*_variables(job, needs), f"cd {shell.path(starts_in)}", _start(job)])


def _variables(job: Job, needs: Needs) -> Iterator[str]:
    if needs.secrets:
        yield f'. "$GPUYARD_DIR/{needs.secrets.path}"'
    for axis in axes(job.spec):
        yield f"case $((GPUYARD_POINT / {axis.stride} % {len(axis.values)})) in"
        yield from (f"    {n}) export {axis.name}={shell.quote(value)} ;;" for n, value in enumerate(axis.values))
        yield "esac"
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


def _start(job: Job) -> str:
    if job.spec.run:
        return in_container.runnable(job.spec.run)
    if job.notebook:
        return f"exec {in_container.jupyter(job.notebook.idle_timeout)}"
    if job.cluster.spec.has_podman_hpc:
        return f"exec {shell.join(['/bin/sh', runtime.RUNSCRIPT, *(job.spec.args or ())])}"
    # Without NO_EVAL, the run script of an image from a registry hands its arguments to a shell again.
    return f"SINGULARITY_NO_EVAL=1 exec {shell.join(['/.singularity.d/runscript', *(job.spec.args or ())])}"
