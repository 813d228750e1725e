"""The `why` command, and the explanation that `run` and `status` share with it."""

import json
from contextlib import suppress
from dataclasses import asdict

from gpuyard import explain
from gpuyard.cli import options
from gpuyard.cli.records import find_record
from gpuyard.cli.session import Session, describe
from gpuyard.execution.run import Run
from gpuyard.explain import Explanation
from gpuyard.findings import GpuyardError
from gpuyard.history.record import Record, record_of
from gpuyard.interfaces.control import JobControl
from gpuyard.plan.short_hash import short_hash
from gpuyard.plan.sums import cache_folder
from gpuyard.version import __version__


def why(
    target: options.Target, stack: options.Stack = None, cluster: options.Cluster = None, as_json: options.Json = False
) -> None:
    """Say why a run failed, or why it waits, and what to change."""
    run = (record := find_record(Session(stack, cluster), target)).run
    found = explanation_of(record)
    if as_json:
        own = {"name": run.name, "cluster": record.control.cluster.name, "id": run.id, "state": run.state}
        print(json.dumps(own | asdict(found), indent=2))
    else:
        print(describe(run), *worded(found), sep="\n")


def explanation_of(record: Record) -> Explanation:
    run, log = record.run, bytearray()
    if run.state == "queued":
        return explain.of_a_wait(run)
    failed = next((each.index for each in record.points if each.state == "failed"), None)
    if failed is None and run.state != "unknown" and not (run.state == "cancelled" and run.reason):
        return Explanation(None, None, "Nothing of it has failed.")
    point = failed if record.made and record.made.points else None
    record.control.log_reader(log.extend, point, explain.LINES_READ).read(run)
    return explain.of_a_failure(run, log.decode(errors="replace"), record.made.request if record.made else {})


def worded(found: Explanation, with_lines: bool = True) -> list[str]:
    start = {True: " It can start.", False: " As it is, it will never start.", None: ""}[found.can_start]
    value = f" Try `{found.key}: {found.value}`." if found.value else f" The key is `{found.key}`." * bool(found.key)
    lines = [f"    {line}" for line in found.lines if with_lines]
    return [found.cause + start, *lines, *([f"  fix: {found.fix}{value}"] if found.fix else [])]


def short_cause(control: JobControl, run: Run) -> str | None:
    """The log of a run that has ended is read once."""
    file = (
        cache_folder()
        / "causes"
        / short_hash(
            __version__, str(control.identity), control.cluster.name, run.name, run.id, run.token, run.ended, run.reason
        )
    )
    with suppress(OSError):
        return file.read_text() or None
    try:
        short = explanation_of(record_of(control, run)).short
    except GpuyardError:
        return None
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(short or "")
    return short
