"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpuyard.cli.completion import cluster_names, site_names, stack_names, workload_names


def cluster_option(help_text: str) -> Any:
    return typer.Option("--cluster", "-c", help=help_text, autocompletion=cluster_names)


Stack = Annotated[
    str | None,
    typer.Option("--stack", "-s", help="The stack; by default, the selected one.", autocompletion=stack_names),
]
Cluster = Annotated[str | None, cluster_option("For a workload that is on several.")]
Clusters = Annotated[
    list[str] | None, typer.Argument(help="By default, all.", show_default=False, autocompletion=cluster_names)
]
Site = Annotated[
    str | None, typer.Option("--site", help="A built-in profile, or the path of one.", autocompletion=site_names)
]
SiteArgument = Annotated[
    str | None, typer.Argument(help="A built-in profile, or the path of one.", autocompletion=site_names)
]
Node = Annotated[int, typer.Option(min=0, help="The node's rank.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
File = Annotated[Path | None, typer.Argument(help="A stack file, in a Pulumi project or not.", show_default=False)]
Name = Annotated[str, typer.Argument(help="The workload's name in the stack file.", autocompletion=workload_names)]
Target = Annotated[
    str,
    typer.Argument(
        metavar="NAME[@ID]", help="A workload, and one of its runs if not the latest.", autocompletion=workload_names
    ),
]
Names = Annotated[
    list[str] | None, typer.Argument(help="By default, all.", show_default=False, autocompletion=workload_names)
]
Jobs = Annotated[
    list[str],
    typer.Argument(help="Jobs. One that comes after another is submitted after it.", autocompletion=workload_names),
]
