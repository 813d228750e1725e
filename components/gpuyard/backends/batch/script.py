"""A job as a script. Each scheduler's template fills in the blocks of job.sh.j2."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpuyard import shell
from gpuyard.backends.batch.cluster import BatchKeys, Scratch
from gpuyard.backends.batch.command import command
from gpuyard.backends.schedulers import SCHEDULERS
from gpuyard.execution import layout
from gpuyard.execution.tags import make_tag
from gpuyard.execution.templates import filled
from gpuyard.plan.artifacts import Needs, run_key
from gpuyard.plan.model import ImageFile, Job
from gpuyard.plan.requests import tasks_per_node
from gpuyard.plan.sweeps import axes
from gpuyard.runtimes.podman_hpc import runtime


def secrets_file(values: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shell.quote(value)}\n" for name, value in sorted(values.items()))


def runtime_preamble(cluster: BatchKeys, more_modules: Sequence[str] = (), first: Sequence[str] = ()) -> list[str]:
    """Lines that set GPUYARD_RUNTIME. They come before `set -e`, which sites' module scripts don't survive."""
    modules = [*first, *cluster.modules, *more_modules]
    search = " || ".join(f"command -v {name}" for name in ([cluster.runtime] if cluster.runtime else _RUNTIMES))
    return [
        *(["module purge"] if cluster.purge_modules else []),
        *([f"module use {shell.join(cluster.module_paths)}"] if cluster.module_paths else []),
        *([f"module load {shell.join(modules)} || exit"] if modules else []),
        f"GPUYARD_RUNTIME=$({search}) ||",
        """    { echo "gpuyard: no container runtime on PATH. Check the cluster's 'modules'." >&2; exit 127; }""",
    ]


_RUNTIMES = ("apptainer", "singularity")


def scratch_folder(scratch: Scratch, own_name: str) -> str:
    """A quoted word: the site's folder for this job, or else one of ours."""
    if scratch.variable:
        return shell.path(f"${scratch.variable}")
    parent = shell.path(scratch.under) if scratch.under else '"${TMPDIR:-/tmp}"'
    return parent.removesuffix('"') + f'/gpuyard-{own_name}"'


def image_path(job: Job, needs: Needs) -> str:
    """As a stack file would write it."""
    made = needs.sif or needs.image
    return job.image.path if isinstance(job.image, ImageFile) else f"$GPUYARD_DIR/{made and made.path}"


def tag_of(job: Job, needs: Needs, key: str | None = None) -> str:
    return make_tag(
        key or run_key(job.identity, job.name, job.cluster.spec.dir), (artifact.id for artifact in needs.all)
    )


def render(job: Job, needs: Needs, folder: str, interactive: bool = False) -> str:
    """`folder` is the cluster's `dir`, expanded."""
    cluster = job.cluster.spec
    scheduler, tag = SCHEDULERS[cluster.kind], tag_of(job, needs)
    return filled(
        scheduler.template,
        job=job,
        needs=needs,
        folder=folder,
        layout=layout,
        tag=tag,
        interactive=interactive,
        directives=[] if interactive else scheduler.directives(job, folder, tag),
        preamble=runtime_preamble(cluster, job.spec.modules, cluster.queue_or_cluster(job.request.queue).modules),
        image=runtime.image_name(needs.image.path) if needs.image else shell.path(image_path(job, needs)),
        scratch=scratch_folder(job.cluster.spec.scratch, "${GPUYARD_LIVE##*/}"),
        command=command(job, needs),
        axes=axes(job.spec),
        is_array=bool(job.spec.array or job.spec.sweep),
        per_gpu=job.spec.launch == "per-gpu",
        tasks_per_node=tasks_per_node(job),
        many_tasks=job.request.nodes * tasks_per_node(job) > 1,
        **scheduler.template_values(job),
    )


def one_task(job: Job, run: str, within_a_run: bool) -> Job:
    """The job's image, variables and mounts around another command, on one node."""
    alone = {"launch": "per-node", "array": None, "sweep": dict[str, str](), "requeue": None, "mail": None, "after": ()}
    shared = {"scratch": None, "setup": None, "teardown": None} if within_a_run else {}
    spec = job.spec.model_copy(update={**alone, **shared, "run": run, "args": None})
    return replace(job, spec=spec, request=replace(job.request, nodes=1))
