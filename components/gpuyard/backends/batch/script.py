"""The part of a job script that is the same under every scheduler."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.backends.batch import layout
from gpuyard.plan.model import ImageFile, Job

if TYPE_CHECKING:
    import jinja2


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(sorted(Path(__file__).parent.parent.glob("*/templates"))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Shell writes ${#array[@]}.
        comment_start_string="{##",
    )
    environment.filters.update(quote=shell.quote, path=shell.path, words=shell.join, read_into=shell.read_into)
    return environment


def tasks_per_node(job: Job) -> int:
    return max(job.request.gpus, 1) if job.spec.launch == "per-gpu" else 1


def secrets_file(values: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shell.quote(value)}\n" for name, value in sorted(values.items()))


def command(job: Job) -> str:
    """What runs in the container. Variables are set there, where no runtime can split or expand them."""
    lines = shell.exports(job.env)
    if job.spec.secrets:
        lines.insert(0, f'. "$GPUYARD_DIR"/{layout.secrets(job.name)}')
    lines.append(f"cd {shell.path(job.spec.workdir or '$OUTPUT_DIR')}")
    # Without NO_EVAL, the run script of an image from a registry hands its arguments to a shell again.
    entry_point = f"SINGULARITY_NO_EVAL=1 exec {shell.join(['/.singularity.d/runscript', *(job.spec.args or ())])}"
    return "\n".join([*lines, job.spec.run or entry_point])


def render(template: str, job: Job, folder: str, **scheduler: object) -> str:
    assert isinstance(job.image, ImageFile)
    return (
        _templates()
        .get_template(template)
        .render(
            job=job,
            folder=folder,
            layout=layout,
            modules=[*job.cluster.spec.modules, *job.spec.modules],
            image=job.image.path,
            command=command(job),
            tasks_per_node=tasks_per_node(job),
            **scheduler,
        )
    )
