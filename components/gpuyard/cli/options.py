"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Stack = Annotated[str | None, typer.Option("--stack", "-s", help="The stack; by default, the selected one.")]
Cluster = Annotated[str | None, typer.Option("--cluster", "-c", help="For a workload that is on several.")]
Node = Annotated[int, typer.Option(min=0, help="The node's rank.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
File = Annotated[Path | None, typer.Argument(help="A stack file, in a Pulumi project or not.", show_default=False)]
Name = Annotated[str, typer.Argument(help="The workload's name in the stack file.")]
Target = Annotated[str, typer.Argument(metavar="NAME[@ID]", help="A workload, and one of its runs if not the latest.")]
Names = Annotated[list[str] | None, typer.Argument(help="By default, all.", show_default=False)]
