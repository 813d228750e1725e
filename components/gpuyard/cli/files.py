"""The commands about files on a cluster: `sync` and `clean`."""

import json
from typing import Annotated

import typer

from gpuyard.cli import options
from gpuyard.cli.session import Session, say
from gpuyard.findings import GpuyardError, counted
from gpuyard.plan.build_inputs import local_path
from gpuyard.remote.transport import UnreachableError


def sync(
    names: options.Names = None,
    stack: options.Stack = None,
    cluster: options.Cluster = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on, and send each change as it is saved.")] = False,
) -> None:
    """Send what has changed of workloads' code, without a `pulumi up`."""
    from gpuyard.artifacts.code.sync import sync_code
    from gpuyard.plan.code import changes_in

    session = Session(stack, cluster, must_be_valid=True)
    named = [workload for name in names or () for workload in session.named(name)]
    workloads = named or [workload for workload in session.workloads if workload.spec.code]
    if not workloads or not all(workload.spec.code for workload in workloads):
        raise GpuyardError("There is no code to send.", "Give the workload a `code:` folder.")
    folders = {local_path(workload.root, str(workload.spec.code)) for workload in workloads}
    for round_ in changes_in(folders, session.plan.stack.file.root) if watch else [0]:
        for workload in workloads:
            try:
                sent = sync_code(session.control(workload.cluster), workload, warn=say)
            except GpuyardError as error:
                # A file that is saved while it travels is sent in the next round.
                if round_ == 0 or isinstance(error, UnreachableError):
                    raise
                say(f"error: {error}")
                continue
            if sent is not None or round_ == 0:
                news = "up to date" if sent is None else f"sent {counted(sent, 'file')}"
                print(f"{workload.shown_name}: {news}.", flush=True)


def clean(
    clusters: options.Clusters = None,
    stack: options.Stack = None,
    cache: Annotated[bool, typer.Option("--cache", help="Also the layers kept from building SIFs.")] = False,
    kept_code: Annotated[bool, typer.Option("--kept-code", help="Also the code that `rerun` and `diff` need.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove the images, environments, code and data that no script and no live run uses."""
    session = Session(stack, must_be_valid=True)
    report: dict[str, list[str]] = {"removed": [], "held": []}
    for entry in session.clusters(clusters):
        removed, held = session.control(entry).clean(session.plan, cache, dry_run)
        report["removed"] += [*removed, *(session.control(entry).forget_code(dry_run) if kept_code else ())]
        report["held"] += held
    lines = [f"{'Would remove' if dry_run else 'Removed'} {path}" for path in report["removed"]]
    lines += [f"Kept {path}, which a queued or running job may need" for path in report["held"]]
    print(json.dumps(report, indent=2) if as_json else "\n".join(lines) or "Nothing to remove.")
