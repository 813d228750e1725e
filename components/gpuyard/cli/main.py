"""The `gpuyard` command. Exit status: 0 fine, 1 the input or the cluster said no, 2 wrong usage."""

import signal
import sys

import typer

from gpuyard.cli import offline, workloads
from gpuyard.findings import GpuyardError, InputError

app = typer.Typer(
    help="GPU work on shared clusters. `pulumi up` puts a stack there; these commands check it and use it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(offline.check)
app.command()(offline.render)
app.command("open")(workloads.open_)
app.command()(workloads.logs)
app.command()(workloads.shell)
app.command("exec")(workloads.exec_)


def main() -> None:
    # So that tunnels and port forwards are closed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except GpuyardError as error:
        print(error if isinstance(error, InputError) else f"error: {error}", file=sys.stderr)
        sys.exit(1)
