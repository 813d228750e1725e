"""The commands that let a user in: `open`, `shell`, `exec` and `login`."""

import json
import os
import sys
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Annotated
from urllib.parse import quote

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, describe, narrator, say
from gpuyard.cli.submitting import submit_job
from gpuyard.execution.run import Run, watch
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.backend import backend_of
from gpuyard.interfaces.control import Visit

Show = Callable[[str], None]


def open_(
    target: options.Target,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    only_print: Annotated[bool, typer.Option("--print", help="Don't start a browser.")] = False,
    forward: Annotated[bool, typer.Option("--forward", help="Forward its port, even if it has an address.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The local port; by default, a free one.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Print a workload's URL and open it, through a tunnel if need be. A notebook job is submitted if none is live."""

    def show(url: str) -> None:
        print(json.dumps({"url": url}) if as_json else url, flush=True)
        has_desktop = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
        if has_desktop and sys.stdout.isatty() and not (only_print or as_json):
            webbrowser.open(url)

    session = Session(stack, cluster)
    if not (server := session.server(target)):
        _open_job(session, target, port, show)
        return
    with server.reached(forward, port) as (url, wait):
        show(url)
        if wait:
            say("Forwarding until you press Ctrl-C.")
            wait()
            raise GpuyardError(f"The connection to `{target}` has ended.", "See `gpuyard status`, and open it again.")


def _open_job(session: Session, target: str, local_port: int, show: Show) -> None:
    job, control, runs = session.runs(target)
    if control.outage:
        raise control.outage
    if not job.notebook and not job.spec.ports:
        raise GpuyardError(f"{job.subject} has nothing to open.", "List the ports that it listens on under `ports`.")
    run = next((run for run in reversed(runs) if run.is_live), None)
    if run is None:
        if not job.notebook or "@" in target:
            raise GpuyardError(f"`{target}` is not running.", f"Run `gpuyard submit {job.name}`.")
        session.plan.raise_errors()
        control.confirm_current(job)
        run = Run(job.name, submit_job(session, job), "queued")
        control = session.control(job.cluster)
    narrate, endpoints = narrator(), [(port, "") for port in job.spec.ports]

    def is_ready(run: Run) -> bool:
        narrate(run)
        if job.notebook and run.node and (address := control.notebook_address(run)):
            endpoints[:] = [(address[0], f"lab?token={quote(address[1], safe='')}")]
        return bool(run.state == "running" and run.node and endpoints)

    if not (run := watch(run, control.refreshed, is_ready)).is_live:
        raise GpuyardError(f"It ended before it answered: {describe(run)}", f"See `gpuyard logs {job.name}`.")
    with ExitStack() as tunnels:
        for offset, (port, path) in enumerate(endpoints):
            tunnel = control.forwarded(run, port, local_port and local_port + offset)
            show(f"http://127.0.0.1:{tunnels.enter_context(tunnel)}/{path}")
        say(f"Ctrl-C closes the tunnel. The job goes on until it ends, or until `gpuyard cancel {job.name}`.")
        say(describe(watch(run, control.refreshed, lambda _: None)))


def _run_in_container(session: Session, target: str, words: Sequence[str], node: int | None) -> None:
    visit = Visit(words, node is not None and sys.stdin.isatty() and sys.stdout.isatty(), node)
    name = target.partition("@")[0]
    workload = (session.named(name) if name not in dict(session.moves) else [session.runs(target)[0]])[0]
    if node and node >= workload.request.nodes:
        raise GpuyardError(
            f"{workload.subject} has no node {node}.", f"Its ranks are 0 to {workload.request.nodes - 1}."
        )
    if server := session.server(target):
        raise typer.Exit(server.visit(visit))
    session.plan.raise_errors()
    job, control, runs = session.runs(target)
    running = next((run for run in reversed(runs) if run.state == "running"), None)
    if running is None and ("@" in target or node != 0):
        raise GpuyardError(f"`{target}` is not running.", "Name no run and no node, to get a container of your own.")
    # A shell is a new allocation unless a run is named. A command goes to the run, if there is one.
    raise typer.Exit(control.visit(job, visit, running if words or node or "@" in target else None))


def shell(
    target: options.Target, stack: options.Stack = None, cluster: options.Cluster = None, node: options.Node = 0
) -> None:
    """Open a shell in a workload's container. For a job that is a new allocation, unless a run is named."""
    _run_in_container(Session(stack, cluster), target, [], node)


def exec_(
    target: options.Target,
    command: Annotated[list[str], typer.Argument(help="After `--`: a command, a script or an .ipynb.")],
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    node: options.Node = 0,
    everywhere: Annotated[bool, typer.Option("--all", help="On every node, side by side.")] = False,
) -> None:
    """Run a command in a workload's container, or in a new allocation. The exit status is the command's."""
    _run_in_container(Session(stack, cluster), target, command, None if everywhere else node)


def login(
    clusters: options.Clusters = None,
    stack: options.Stack = None,
    close: Annotated[bool, typer.Option("--close", help="Log out.")] = False,
) -> None:
    """Log in to clusters once, with a password or a one-time code, for `pulumi` and every command to use."""
    from gpuyard.remote.openssh import AFTER_A_COMMAND, AFTER_A_LOGIN, Master, may_ask

    session = Session(stack)
    logins = (backend_of(cluster.spec.kind).logins(cluster) for cluster in session.clusters(clusters))
    hosts = {name: host for each in logins for name, host in each.items()}
    if not hosts:
        session.plan.raise_errors()
        print("No cluster of this stack has a login.")
    for name, host in hosts.items():
        if host.is_local or host.transport == "fabric":
            print(f"{name}: skipped, since it is reached {'without SSH' if host.is_local else 'through Fabric'}.")
        elif close:
            print(f"{name}: {'logged out' if Master(host).close() else 'not logged in'}.")
        elif (master := Master(host)).is_open() and not master.has_outlived_its_ticket():
            print(f"{name}: logged in already.")
        else:
            # With neither a terminal nor a program that asks, ssh would send an empty code.
            master.open(ask=(ask := may_ask() or "SSH_ASKPASS_REQUIRE" in os.environ))
            print(f"{name}: logged in, until it has not been used for {AFTER_A_LOGIN if ask else AFTER_A_COMMAND}.")
