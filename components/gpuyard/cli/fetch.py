"""The `fetch` command."""

import json
import re
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.output import write_file
from gpuyard.cli.session import Session, describe, say
from gpuyard.execution import layout
from gpuyard.execution.run import Run
from gpuyard.findings import GpuyardError, counted, suggest
from gpuyard.plan.model import Job
from gpuyard.storage.fetching import ledger, sync
from gpuyard.storage.fetching.listing import RemoteFile, list_files

_CLOCK_SKEW_S = 1
_MOST_NAMED = 20


def fetch(
    target: options.Target,
    patterns: Annotated[
        list[str] | None,
        typer.Argument(help="Only these files, written as in .gitignore: metrics.json, '*.png'.", show_default=False),
    ] = None,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="By default, results/NAME, or results/NAME@ID after `run`.")
    ] = None,
) -> None:
    """Copy what is new of a job's results to this machine. A file that you have changed here is kept."""
    job, control, runs = Session(stack, cluster, about=target).runs(target)
    origin = f"{job.identity} on {job.cluster.name}"
    # A run that has a folder of its own on the cluster has one here too, which its resumed runs share.
    own = re.fullmatch(rf".*/({re.escape(job.name)}@\w+)", runs[-1].output or "") if runs else None
    waiting = control.declarations(job.name, runs[-1].id) if runs and not runs[-1].started else {}
    if any(made.is_own for made in waiting.values()):
        raise GpuyardError(f"{describe(runs[-1])} It has not started.", "Name an earlier run, as NAME@ID.")
    runs = [run for run in runs if not own or run.output == runs[-1].output]
    folder = _apart(out or Path(layout.results(own[1] if own else job.name)), job, origin)
    with control.results(job, runs) as sources:
        files, complaints = list_files(sources)
        if not files and not complaints and not any(run.started for run in runs):
            cause = describe(runs[-1]) if runs else f"`{job.name}` has no runs."
            raise GpuyardError(f"{cause} There is nothing to fetch.", "See `gpuyard status`.")
        chosen = _matching(files, patterns) if patterns else files
        fetched = sync.fetch(chosen, folder, job.root, origin, _progress_bar)
    if (own or "@" in target) and not patterns:
        from gpuyard.history.record import record_of

        write_file(
            folder / f"{job.name}@{runs[-1].short_id}.json",
            json.dumps(record_of(control, runs[-1]).fields(), indent=2) + "\n",
        )
    for line in (*_whose(chosen, runs), *_remarks(fetched, folder), *(f"error: {line}" for line in complaints)):
        say(line)
    unchanged = f" {fetched.unchanged:,} more had not changed." if fetched.unchanged else ""
    print(f"Fetched {counted(fetched.files, 'file')} to {folder}.{unchanged}")
    raise typer.Exit(1 if fetched.failed or complaints else 0)


def _apart(folder: Path, job: Job, origin: str) -> Path:
    """Results from two clusters, or from two stacks, are never mixed."""
    for ending in ("", f"@{job.cluster.name}", f"@{job.identity.stack}.{job.cluster.name}"):
        chosen = Path(f"{folder if folder.name else folder.absolute()}{ending}")
        if ledger.origin_of(chosen, job.root) in (None, origin):
            if ending:
                say(f"{folder} has the results of {ledger.origin_of(folder, job.root)}, so these go beside it.")
            return chosen if ending else folder
    raise GpuyardError(f"{folder} has the results of {ledger.origin_of(folder, job.root)}.", "Choose another `--out`.")


def _matching(files: Mapping[str, RemoteFile], patterns: Sequence[str]) -> dict[str, RemoteFile]:
    from pathspec import GitIgnoreSpec

    names = [name for name, file in files.items() if not stat.S_ISDIR(file.mode)]
    try:
        wanted = GitIgnoreSpec.from_lines(f"/{p[2:]}" if p.startswith("./") else p for p in patterns)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if chosen := {name: files[name] for name in names if wanted.match_file(name)}:
        return chosen
    fix = suggest(patterns[0], {name.rpartition("/")[2] for name in names}, "Or leave out the pattern.")
    raise GpuyardError(f"No result matches {' or '.join(patterns)}.", fix)


@contextmanager
def _progress_bar(size: int) -> Iterator[Callable[[int], None]]:
    if not (size and sys.stderr.isatty()):
        yield lambda _: None
        return
    with typer.progressbar(length=size, label=f"{size / 1e6:,.1f} MB", file=sys.stderr) as bar:
        yield bar.update


def _whose(files: Mapping[str, RemoteFile], runs: Sequence[Run]) -> Iterator[str]:
    """The job's folder also holds what earlier runs wrote, which must not pass for the last one's."""
    if not runs:
        return
    last, times = runs[-1], [float(file.stamp.split()[-1]) for file in files.values() if not stat.S_ISDIR(file.mode)]
    if last.state != "succeeded":
        yield describe(last)
    if last.started is None and not last.is_live and last.state != "cancelled":
        return
    if older := [time for time in times if last.started is None or time < last.started - _CLOCK_SKEW_S]:
        writer = next((run for run in reversed(runs[:-1]) if run.started and run.started <= max(older) + 1), None)
        whose = f"{writer.name}@{writer.id} or before" if writer else "earlier runs"
        which = "All of these files" if len(older) == len(times) else f"{len(older):,} of these {len(times):,} files"
        yield f"{which} are from {whose}, not from {last.name}@{last.id}."
    if last.ended and (newer := sum(time > last.ended + _CLOCK_SKEW_S + 1 for time in times)):
        yield f"{counted(newer, 'file')} changed after {last.name}@{last.id} had ended."


def _remarks(fetched: sync.Fetched, folder: Path) -> Iterator[str]:
    remarks = {
        "Kept {}, which you have changed. Remove it to fetch the cluster's.": fetched.kept,
        "Moved a file that no fetch had brought to {}.": fetched.backups,
        "Left out {}, which leads out of the folder or is no file.": fetched.left_out,
        "The job was writing {}. Fetch it again for all of it.": fetched.changing,
    }
    for remark, names in remarks.items():
        yield from (remark.format(folder / name) for name in names[:_MOST_NAMED])
        if names[_MOST_NAMED:]:
            yield f"The same goes for {counted(len(names) - _MOST_NAMED, 'more file')}."
    yield from (f"error: {name!r} can't be fetched: {reason}." for name, reason in fetched.failed.items())
