"""The commands about files on a cluster: `sync`, `fetch` and `clean`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gpuyard import shell
from gpuyard.backends.batch import layout
from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.findings import GpuyardError
from gpuyard.spec.text_file import shown


def sync(names: options.Names = None, stack: options.Stack = None) -> None:
    """Send what has changed of jobs' code and point their scripts at it, without a `pulumi up`."""
    from gpuyard.provider.sync import sync_code

    session = Session(stack, must_be_valid=True)
    jobs = [session.job(name) for name in names] if names else [job for job in session.jobs.values() if job.spec.code]
    if not jobs or not all(job.spec.code for job in jobs):
        raise GpuyardError("There is no code to send.", "Give the job a `code:` folder.")
    for job in jobs:
        sent = sync_code(session.control(job.cluster.name), job, warn=say)
        print(f"{job.name}: " + ("up to date." if sent is None else f"sent {sent} file{'s' * (sent != 1)}."))


def fetch(
    name: options.Name,
    stack: options.Stack = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="By default, results/NAME.")] = None,
) -> None:
    """Copy a job's OUTPUT_DIR to this machine. A file that you have changed here is kept."""
    from gpuyard.backends.batch import results

    session = Session(stack)
    job = session.job(name)
    control, target = session.control(job.cluster.name), out or Path(layout.results(name))
    fetched = results.fetch(control.transport, control.output_folder(job), target)
    for path in fetched.kept:
        say(f"Kept {shown(path)}, which is newer than the cluster's. Remove it to fetch that one.")
    for skipped in fetched.skipped:
        say(f"Left out {skipped}, which leads out of the folder or is no file.")
    print(f"Fetched {fetched.files} file{'s' * (fetched.files != 1)} to {target}.")


def clean(
    clusters: options.Names = None,
    stack: options.Stack = None,
    cache: Annotated[bool, typer.Option("--cache", help="Also the layers kept from building SIFs.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove the images, environments and code that no script and no live run uses."""
    from gpuyard.provider import inventory

    session = Session(stack, must_be_valid=True)
    report: dict[str, list[str]] = {"removed": [], "held": []}
    for name in session.batch_clusters(clusters):
        control = session.control(name)
        # What the stack file asks for stays too: an `up` may be making it just now.
        jobs = (job for job in session.jobs.values() if job.cluster.name == name)
        keep = {artifact.id for job in jobs for artifact in control.artifacts.of(job).all}
        found = inventory.unused(control.queue, str(session.plan.identity), keep)
        layers = shell.quote(f"{control.queue.folder}/{layout.CACHE}")
        has_cache = cache and control.transport.run(f"[ -d {layers} ]").status == 0
        if not dry_run:
            inventory.discard(control.queue, found.free)
            if has_cache and (result := control.transport.run(f"rm -rf {layers}")).status:
                raise GpuyardError(f"The cache can't be removed: {result.tail()}", "Check your rights there.")
        report["removed"] += [f"{name}:{path}" for path in (*found.free.values(), *[layout.CACHE] * has_cache)]
        report["held"] += [f"{name}:{path}" for path in found.held.values()]
    lines = [f"{'Would remove' if dry_run else 'Removed'} {path}" for path in report["removed"]]
    lines += [f"Kept {path}, which a queued or running job may need" for path in report["held"]]
    print(json.dumps(report, indent=2) if as_json else "\n".join(lines) or "Nothing to remove.")
