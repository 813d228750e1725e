"""The first release's templates. It versioned a job by their output, so they must never be edited.

Nothing of them reaches a cluster. Each back end's format_1.py renders a workload with them, to tell whether it is
still the one that the first release deployed.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.plan.model import AnyWorkload, W, Workload

if TYPE_CHECKING:
    import jinja2

_FOLDER = Path(__file__).with_name("templates")


def filled(template: str, **values: object) -> str:
    """The text is empty for a kind that the first release didn't have."""
    return _templates().get_template(template).render(values, layout=layout) if (_FOLDER / template).exists() else ""


def could_declare(workload: AnyWorkload) -> bool:
    """Whether the first release had all of the workload's keys."""
    spec = workload.spec
    if any(
        getattr(spec, key, None)
        for key in ("lists_points", "max_parallel", "even_if_failed", "mpi", "clean_env", "data")
    ):
        return False
    return bool(spec.image and not getattr(spec, "conda", None) and getattr(spec, "launch", "") != "plain")


def as_first_planned(workload: Workload[W]) -> Workload[W]:
    """The first release filled in a job with at least one CPU."""
    request = workload.request
    is_less = request.kind == "job" and workload.spec.cpus is None and (request.cpus or 1) < 1
    return replace(workload, request=replace(request, cpus=1)) if is_less else workload


def supervisor() -> str:
    return (_FOLDER / "supervisor.sh.txt").read_text().removesuffix("\n")


def with_first_programs(text: str, *programs: Path) -> str:
    """Puts the first release's versions of these programs in the place of today's."""
    for program in programs:
        today, first = program.read_text(), (_FOLDER / f"{program.name}.txt").read_text()
        text = text.replace(shell.quote(today), shell.quote(first)).replace(today, first)
    return text


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Shell writes ${#array[@]}.
        comment_start_string="{##",
    )
    environment.filters.update(quote=shell.quote, path=shell.path, words=shell.join, read_into=shell.read_into)
    return environment
