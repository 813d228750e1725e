"""The `gpuyard` command. Exit status: 0 fine, 1 the input or the cluster said no, 2 wrong usage."""

import gc
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import typer

COMMANDS = {
    "init": "init.init",
    "import": "importing.import_",
    "check": "offline.check",
    "render": "offline.render",
    "sites": "sites.sites",
    "discover": "discover.discover",
    "doctor": "doctor.doctor",
    "schema": "schema.schema",
    "up": "converge.up",
    "preflight": "preflight.preflight",
    "where": "where.where",
    "run": "run.run",
    "rerun": "run.rerun",
    "submit": "runs.submit",
    "status": "status.status",
    "top": "top.top",
    "logs": "runs.logs",
    "why": "why.why",
    "cancel": "runs.cancel",
    "show": "records.show",
    "diff": "records.diff",
    "results": "results.results",
    "usage": "usage.usage",
    "start": "power.start",
    "stop": "power.stop",
    "open": "access.open_",
    "shell": "access.shell",
    "exec": "access.exec_",
    "login": "access.login",
    "sync": "files.sync",
    "fetch": "fetch.fetch",
    "data": "data.data",
    "clean": "files.clean",
    "touched": "review.touched",
    "review": "review.review",
    "comment": "review.comment",
}


def application(names: Iterable[str] = COMMANDS) -> "typer.Typer":
    """Builds the application with these commands. Loading only the one that is run keeps `check` quick."""
    import typer

    app = typer.Typer(
        help="GPU work on shared clusters. `pulumi up` puts a stack there; these commands check it and use it.",
        callback=lambda: None,
        add_completion=names is COMMANDS,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module, _, function = COMMANDS[name].partition(".")
        command = getattr(import_module(f"gpuyard.cli.{module}"), function)
        # Left to itself, the list of commands cuts each at the line's end.
        summary = " ".join(str(command.__doc__).split()).partition(". ")[0].rstrip(".") + "."
        passes_on = dict.fromkeys(("allow_extra_args", "ignore_unknown_options"), name == "up")
        app.command(name, short_help=summary, context_settings=passes_on)(command)
    return app


def main() -> None:
    # Imports make many objects and little garbage.
    gc.set_threshold(200_000)
    # So that tunnels, port forwards and temporary pods are closed on the way out.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    from gpuyard.findings import GpuyardError, InputError

    try:
        application([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)()
    except GpuyardError as error:
        print(error if isinstance(error, InputError) else f"error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        # Otherwise Python spends time collecting every object as it exits.
        gc.freeze()
