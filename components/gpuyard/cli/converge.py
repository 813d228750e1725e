"""The `up` command, for when a cluster is down."""

import os
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.completion import cluster_names
from gpuyard.cli.session import Session, say
from gpuyard.findings import GpuyardError
from gpuyard.plan.left_out import LEFT_OUT_VARIABLE, targets_for
from gpuyard.start.pulumi_cli import PulumiCli


def up(
    context: typer.Context,
    without: Annotated[
        list[str], typer.Option("--without", help="A cluster to leave as it is.", autocompletion=cluster_names)
    ],
    stack: options.Stack = None,
) -> None:
    """Run `pulumi up` for all clusters but those that are down. Other options go to Pulumi."""
    if any(word.startswith(("-t", "--target", "--exclude")) for word in context.args):
        raise typer.BadParameter("it chooses Pulumi's targets itself. Use `pulumi up` for others.")
    session = Session(stack, must_be_valid=True)
    left_out = {cluster.name for cluster in session.clusters(without)}
    if not (others := sorted(session.plan.stack.clusters.keys() - left_out)):
        raise GpuyardError("That leaves no cluster.", "Try `pulumi up` when one of them is back.")
    file, pulumi = session.plan.stack.file, PulumiCli.find().path
    say(f"Converging {', '.join(others)}. Run `pulumi up` when {' and '.join(sorted(left_out))} can be reached.")
    targets = [f"--target={pattern}" for pattern in targets_for(others)]
    arguments = ["pulumi", "up", f"--cwd={file.root}", f"--stack={stack or file.name}", *targets, *context.args]
    os.execve(pulumi, arguments, os.environ | {LEFT_OUT_VARIABLE: ",".join(left_out)})
