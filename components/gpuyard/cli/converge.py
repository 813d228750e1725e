"""The `up` command, for when a cluster is down."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.completion import cluster_names
from gpuyard.cli.session import Session, say
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.backend import backend_of
from gpuyard.plan.left_out import LEFT_OUT_VARIABLE, targets_for
from gpuyard.remote.connect import connect
from gpuyard.remote.openssh import may_ask
from gpuyard.spec.include import PREFIX
from gpuyard.spec.stack import command_to_set
from gpuyard.start import passphrase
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
    say(f"Converging {', '.join(others)}. Run `pulumi up` when {' and '.join(sorted(left_out))} can be reached.")
    command, env = pulumi_command(session, "up", others)
    os.execve(command[0], [*command, *context.args], env)


def pulumi_command(session: Session, verb: str, clusters: Collection[str]) -> tuple[list[str], dict[str, str]]:
    """Returns the command and its variables. It leaves the stack's other clusters as they are."""
    file, left_out = session.plan.stack.file, session.plan.stack.clusters.keys() - {*clusters}
    targets = [f"--target={pattern}" for pattern in targets_for(clusters) if left_out]
    _log_in_for_pulumi(session, clusters)
    command = [str(PulumiCli.find().path), verb, f"--cwd={file.root}", f"--stack={file.name_for_pulumi}", *targets]
    return command, os.environ | _passphrase() | {LEFT_OUT_VARIABLE: ",".join(left_out)}


def _log_in_for_pulumi(session: Session, clusters: Collection[str]) -> None:
    """Pulumi's plugins have no terminal to ask for a one-time code on."""
    for entry in session.clusters(sorted(clusters)) if may_ask() else ():
        for host in backend_of(entry.spec.kind).logins(entry).values():
            connect(host).log_in_once()


def _passphrase() -> dict[str, str]:
    return passphrase.variables() if passphrase.is_given() or passphrase.own_file().exists() else {}


def catch_up(session: Session, cluster: str, behind: GpuyardError, yes: bool) -> None:
    """Pulumi shows what must change, and asks. Its output goes to standard error, which leaves the rest to the job."""
    may_go_on = yes or sys.stdin.isatty()
    command, env = pulumi_command(session, "up" if may_go_on else "preview", [cluster])
    say(f"{behind.cause} That takes `pulumi up`.")
    # Pulumi asks only if its output is a terminal.
    status = subprocess.call([*command, *["--yes"] * yes], env=env, stdout=sys.stderr)
    if not may_go_on:
        raise GpuyardError("Nothing was changed or submitted, since there is no terminal to ask on.", "Add --yes.")
    if status:
        raise GpuyardError("Nothing was submitted, since `pulumi up` failed or was declined.")


def secret_reader(session: Session) -> Callable[[str], str]:
    """As under `up`, a secret comes from the stack's encrypted config, or else from a variable of its name."""
    file = session.plan.stack.file

    def read(name: str) -> str:
        if name in (session.plan.stack.own_config.get(f"{PREFIX}secrets") or ()):
            ask = ("config", "get", "--json", f"--stack={file.name_for_pulumi}", "--path", f"{PREFIX}secrets.{name}")
            return str(json.loads(PulumiCli.find().run(*ask, folder=file.root, env=_passphrase()))["value"])
        if not (value := os.environ.get(name)):
            raise GpuyardError(f"The secret {name} has no value.", f"Run {command_to_set(name)}, or export {name}.")
        return value

    return read
