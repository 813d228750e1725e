"""The commands that reach a running workload: `open`, `logs`, `shell` and `exec`."""

import json
import os
import sys
import webbrowser
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from gpuyard.backends.render import checked_plan
from gpuyard.cli import options
from gpuyard.findings import GpuyardError, InputError, errors_in, suggest
from gpuyard.spec.project import find_stack

if TYPE_CHECKING:
    from gpuyard.backends.kubernetes.control import RunningServer


def _running(name: str, stack: str | None) -> "RunningServer":
    """A fault elsewhere in the file doesn't stand between a user and what is running."""
    from gpuyard.backends.kubernetes.control import RunningServer

    plan = checked_plan(find_stack(stack))
    servers = {server.name: server for server in plan.servers if server.cluster.spec.kind == "kubernetes"}
    if name in servers:
        return RunningServer(servers[name])
    if errors := errors_in(plan.findings):
        raise InputError(*errors)
    raise GpuyardError(
        f"The stack `{plan.identity.stack}` has no notebook or service `{name}`.", suggest(name, servers)
    )


def _become(command: Sequence[str]) -> NoReturn:
    os.execvp(command[0], list(command))


def open_(
    name: options.Name,
    stack: options.Stack = None,
    only_print: Annotated[bool, typer.Option("--print", help="Don't start a browser.")] = False,
    forward: Annotated[bool, typer.Option("--forward", help="Forward its port, even if it has an address.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The local port to forward; by default, a free one.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Print a notebook's or a service's URL, and open it. One with no address has its port forwarded."""

    def show(url: str) -> None:
        print(json.dumps({"url": url}) if as_json else url, flush=True)
        has_desktop = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
        if has_desktop and sys.stdout.isatty() and not (only_print or as_json):
            webbrowser.open(url)

    server = _running(name, stack)
    if not (forward or port) and (url := server.public_url()):
        show(url)
        return
    with server.forwarded(port) as (url, forwarder):
        show(url)
        print("Forwarding until you press Ctrl-C.", file=sys.stderr)
        forwarder.wait()
    raise GpuyardError("The connection to the pod was lost.", f"Run `gpuyard open {name}` again.")


def logs(
    name: options.Name,
    stack: options.Stack = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing new lines.")] = False,
    tail: Annotated[int | None, typer.Option(min=0, help="Start this many lines from the end.")] = None,
) -> None:
    """Print a workload's log."""
    _become(_running(name, stack).logs_command(follow, tail))


def shell(name: options.Name, stack: options.Stack = None) -> None:
    """Open a shell in a workload's container."""
    _become(_running(name, stack).exec_command([], terminal=sys.stdin.isatty()))


def exec_(
    name: options.Name,
    command: Annotated[list[str], typer.Argument(help="The command, after `--`.")],
    stack: options.Stack = None,
) -> None:
    """Run a command in a workload's container. The exit status is the command's."""
    _become(_running(name, stack).exec_command(command, terminal=sys.stdin.isatty() and sys.stdout.isatty()))
