"""Printing a run's log, as it is or as it grows."""

import sys

from gpuyard.cli.session import describe, narrator, say
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.run import Run, watch
from gpuyard.execution.script import OPENING_LINE
from gpuyard.interfaces.control import JobControl


def show_log(
    control: JobControl,
    run: Run,
    made: Declaration | None,
    follow: bool,
    point: int | None = None,
    tail: int | None = None,
) -> Run:
    """Returns the run as it was at the end. With `made`, the lines of each point come under its values."""
    reader, narrate, first = control.log_reader(_show, point, tail), narrator(), run
    titles = (
        " ".join(f"{name}={value}" for name, value in each.values.items()) for each in (made.points if made else ())
    )
    reader.titles = {index: " ".join(title.split()) for index, title in enumerate(titles)}

    def each_second(run: Run) -> None:
        if not reader.read(run) and run.state == "queued" and (run is not first or run.submitted):
            narrate(run)

    if follow:
        run = watch(run, control.refreshed, each_second)
    reader.read(run)
    if follow or not reader.found_any:
        say(describe(run) + ("" if reader.found_any else " It has no log."))
    return run


def _show(data: bytes) -> None:
    # The scheduler puts both streams in one file, and standard output is to stay the job's own.
    for line in OPENING_LINE.findall(data):
        say(line.decode(errors="replace").rstrip())
    sys.stdout.buffer.write(OPENING_LINE.sub(b"", data))
    sys.stdout.buffer.flush()
