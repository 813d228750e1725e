"""The `gpuyard` command. Exit status: 0 fine, 1 the input or the cluster said no, 2 wrong usage."""

import signal
import sys
from collections.abc import Callable

import typer

from gpuyard.cli import (
    access,
    converge,
    discover,
    doctor,
    files,
    importing,
    init,
    offline,
    power,
    review,
    runs,
    schema,
    sites,
    status,
)
from gpuyard.findings import GpuyardError, InputError

app = typer.Typer(
    help="GPU work on shared clusters. `pulumi up` puts a stack there; these commands check it and use it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "init": init.init,
    "import": importing.import_,
    "check": offline.check,
    "render": offline.render,
    "sites": sites.sites,
    "discover": discover.discover,
    "doctor": doctor.doctor,
    "schema": schema.schema,
    "up": converge.up,
    "submit": runs.submit,
    "status": status.status,
    "logs": runs.logs,
    "cancel": runs.cancel,
    "start": power.start,
    "stop": power.stop,
    "open": access.open_,
    "shell": access.shell,
    "exec": access.exec_,
    "login": access.login,
    "sync": files.sync,
    "fetch": files.fetch,
    "clean": files.clean,
    "touched": review.touched,
    "review": review.review,
    "comment": review.comment,
}
for name, command in _COMMANDS.items():
    # Left to itself, the list of commands cuts each at the line's end.
    summary = " ".join(str(command.__doc__).split()).partition(". ")[0].rstrip(".") + "."
    passes_on = dict.fromkeys(("allow_extra_args", "ignore_unknown_options"), command is converge.up)
    app.command(name, short_help=summary, context_settings=passes_on)(command)


def main() -> None:
    # So that tunnels and port forwards are closed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except GpuyardError as error:
        print(error if isinstance(error, InputError) else f"error: {error}", file=sys.stderr)
        sys.exit(1)
