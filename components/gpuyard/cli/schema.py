"""The `schema` command."""

from enum import StrEnum
from typing import Annotated

import typer


class File(StrEnum):
    STACK = "stack"
    PROFILE = "profile"
    INCLUDE = "include"


def schema(of: Annotated[File, typer.Argument(help="The kind of file.")] = File.STACK) -> None:
    """Print the JSON Schema of a stack file, a site profile or an included file."""
    from gpuyard.start.schema import text_of

    print(text_of(of.value), end="")
