"""Printing a run's log, as it is or as it grows."""

import sys

import typer

from gpuyard.cli.session import Session, describe, narrator, say
from gpuyard.execution.declaration import Declaration
from gpuyard.execution.run import Run, watch
from gpuyard.execution.script import OPENING_LINE
from gpuyard.findings import GpuyardError, counted
from gpuyard.interfaces.control import JobControl
from gpuyard.rules.cost import Cost
from gpuyard.spec.cluster import Cluster
from gpuyard.spec.stack import Entry

_INTERRUPTED = 130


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


def size_and_cost(made: Declaration) -> str:
    gpus = counted(made.request["gpus"] * made.request["nodes"], "GPU", "no")
    points = f", for each of {len(made.points):,} points" if made.points[1:] else ""
    most = made.price and made.price["at_most"] and Cost(made.price["at_most"], made.price["unit"])
    return gpus + points + (f", at most {most}" if most else "")


def follow_to_the_end(session: Session, cluster: Entry[Cluster], made: Declaration, run_id: str) -> Run:
    """Follows a run that has just been submitted, and explains its failure."""
    control, target = session.control(cluster), f"{made.name}@{run_id}"
    target += f" --cluster {cluster.name}" * bool(session.places_of(made.name)[1:])
    goes_on = (
        f"{made.name}@{run_id} goes on. `gpuyard logs -f {target}` follows it, and `gpuyard cancel {target}` ends it."
    )
    try:
        ended = show_log(control, Run(made.name, run_id, "queued", scheduler_ids=(run_id,)), made, follow=True)
    except KeyboardInterrupt:
        say(f"\n{goes_on}")
        raise typer.Exit(_INTERRUPTED) from None
    except GpuyardError as error:
        raise GpuyardError(error.cause, goes_on) from None
    if ended.state == "failed":
        from gpuyard.cli import why
        from gpuyard.history.record import Record

        if (found := why.explanation_of(Record(control, ended, made))).sign:
            say("\n".join(why.worded(found, with_lines=False)))
    return ended


def _show(data: bytes) -> None:
    # The scheduler puts both streams in one file, and standard output is to stay the job's own.
    for line in OPENING_LINE.findall(data):
        say(line.decode(errors="replace").rstrip())
    sys.stdout.buffer.write(OPENING_LINE.sub(b"", data))
    sys.stdout.buffer.flush()
