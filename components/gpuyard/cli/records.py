"""The commands that read runs' records: `show` and `diff`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from gpuyard import shell
from gpuyard.cli import options
from gpuyard.cli.session import NoSuchRunError, Session, describe
from gpuyard.cli.table import table
from gpuyard.findings import GpuyardError, counted
from gpuyard.history import difference
from gpuyard.history.record import Record, record_of, records_of
from gpuyard.rules.cost import Cost
from gpuyard.spec.units import format_duration, format_memory


def find_record(session: Session, target: str) -> Record:
    """The stack may no longer have the job, and a purge may have left only the record of a run."""
    name, _, wanted = target.partition("@")
    if any(server.name == name for server in session.servers):
        session.job(name)
    try:
        control, runs = session.located(target)
    except NoSuchRunError:
        runs = []
    if runs:
        return record_of(control, runs[-1])
    for cluster in session.places_of(name):
        for record in reversed(records_of(session.control(cluster), [name])):
            if wanted in ("", record.run.id, record.run.short_id):
                return record
        if outage := session.control(cluster).outage:
            raise outage
    if not any(job.name == name for job in session.plan.jobs):
        session.named(name)
    if wanted:
        raise GpuyardError(f"`{name}` has no run {wanted}.", f"See `gpuyard status --all {name}`.")
    raise GpuyardError(f"`{name}` has no runs.", f"Run `gpuyard run {name}`.")


def show(
    target: options.Target, stack: options.Stack = None, cluster: options.Cluster = None, as_json: options.Json = False
) -> None:
    """Show a run's record: what it was made of, and what became of it."""
    record = find_record(Session(stack, cluster), target)
    fields = record.fields()
    if as_json:
        print(json.dumps(fields, indent=2))
        return
    print(describe(record.run))
    for label, value in _lines(fields):
        if value:
            print(f"  {label:12}{value}".rstrip().replace("\n", "\n" + " " * 14))
    if points := fields["points"]:
        names = list(points[0]["values"])
        rows = [[each["index"], *each["values"].values(), each["state"], each["exit_code"]] for each in points]
        print(f"\n{table(['POINT', *names, 'STATE', 'EXIT'], rows)}")
    if record.made is None:
        print("It was submitted by hand or by an older gpuyard, so what it was made of is not recorded.")


def _lines(fields: dict[str, Any]) -> Iterator[tuple[str, object]]:
    code, image, request, cost = (fields[key] or {} for key in ("code", "image", "request", "cost"))
    yield from ((key, fields[key]) for key in ("cluster", "submitted", "started", "ended", "command"))
    yield "args", shell.join(fields["args"] or ())
    yield "overrides", shell.join(f"{key}={text}" for key, text in (fields["overrides"] or {}).items())
    yield "resumes", fields["resumes"]
    yield "after", " ".join(f"{name}@{run_id}" for name, run_id in (fields["after"] or {}).items())
    commit = f", commit {code['commit'][:12]}{' with changes' * code['dirty']}" if code.get("commit") else ""
    yield "code", code and code["hash"] + commit
    yield "image", image and f"{image['name']} {image['digest'] or ''}"
    yield "packages", fields["environment"] and f"{len(fields['environment']['packages'])}, which --json lists"
    amounts = request and [
        counted(request["nodes"], "node"),
        counted(request["gpus"], "GPU"),
        request["cpus"] and counted(request["cpus"], "CPU"),
        request["memory_mib"] and format_memory(request["memory_mib"]),
        request["time_s"] and format_duration(request["time_s"]),
        request["queue"] and f"queue {request['queue']}",
    ]
    yield "request", ", ".join(filter(None, amounts))
    yield "nodes", " ".join(fields["nodes"])
    yield "GPU models", ", ".join(fields["gpu_models"] or ())
    yield "attempts", len(fields["attempts"])
    yield "output", fields["output"]
    yield "cost", cost and Cost(cost["amount"], cost["unit"])


def diff(
    first: options.Target,
    second: Annotated[
        str | None, typer.Argument(metavar="[NAME[@ID]]", help="By default, the job's latest run.")
    ] = None,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Show how two runs differ: in their settings, their software and their code."""
    session = Session(stack, cluster)
    before, after = find_record(session, first), find_record(session, second or first.partition("@")[0])
    settings, code = difference.settings_that_differ(before, after), list(difference.code_that_differs(before, after))
    if as_json:
        print(json.dumps({"runs": [before.title, after.title], "settings": settings, "code": code}, indent=2))
        return
    lines = [difference.described(key, *values, (before.title, after.title)) for key, values in settings.items()]
    print("\n".join([*lines, *code]) or f"{before.title} and {after.title} were made of the same.")
