"""The scripts' templates, of every back end."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuyard import shell

if TYPE_CHECKING:
    import jinja2


def filled(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(sorted(Path(__file__).parents[1].glob("*/*/templates"))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Shell writes ${#array[@]}.
        comment_start_string="{##",
    )
    environment.filters.update(quote=shell.quote, path=shell.path, words=shell.join, read_into=shell.read_into)
    return environment
