"""The first release's templates and embedded programs."""

from functools import cache
from pathlib import Path

import jinja2

from gpuyard import shell
from gpuyard.backends.kubernetes import container
from gpuyard.execution import in_container, layout

_FOLDER = Path(__file__).with_name("templates")
SUPERVISOR = (_FOLDER / "supervisor.sh.txt").read_text().removesuffix("\n")


def filled(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values, layout=layout)


def with_first_programs(text: str) -> str:
    """Puts the first release's Python programs in the place of today's."""
    for program in (in_container.JUPYTER_LAUNCHER, container.POD_AGENT):
        today, first = program.read_text(), (_FOLDER / f"{program.name}.txt").read_text()
        text = text.replace(shell.quote(today), shell.quote(first)).replace(today, first)
    return text


@cache
def _templates() -> jinja2.Environment:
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
