"""`gpuyard import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.spec.project import Project


def import_(
    scripts: Annotated[list[Path], typer.Argument(metavar="SCRIPT...", help="Slurm or PBS scripts: a job for each.")],
    site: Annotated[str | None, typer.Option(help="A built-in profile, or the path of one.")] = None,
    ssh: Annotated[str | None, typer.Option(help="The login node, as user@host, or `local`.")] = None,
    account: Annotated[str | None, typer.Option(help="Who pays, whatever the scripts say.")] = None,
    folder: Annotated[str | None, typer.Option("--dir", help="The stack's folder on the cluster.")] = None,
    workdir: Annotated[str | None, typer.Option(help="The cluster's folder that you submit them from.")] = None,
    image: Annotated[str | None, typer.Option(help="The image for scripts that name none.")] = None,
) -> None:
    """Print a stack file for existing job scripts, with notes on standard error. No script is run."""
    # Imported late, so that other commands start quickly.
    from gpuyard.importer.draft import Choices
    from gpuyard.importer.stack import import_scripts

    project = Project.around(Path.cwd())
    root = project.file.parent if project else Path.cwd()
    if site and Path(site).is_file() and not (root / site).is_file():
        # In a stack file, a path starts from the project's folder.
        profile = Path(site).resolve()
        site = str(profile.relative_to(root) if profile.is_relative_to(root) else profile)
    imported = import_scripts(scripts, Choices(site, ssh, account, folder, workdir, image), root)
    for note in imported.notes:
        print(note, file=sys.stderr)
    sys.stdout.buffer.write(imported.text.encode())
