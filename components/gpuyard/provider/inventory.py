"""Removing the images, environments and code that nothing needs any more."""

from collections.abc import Collection
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.scheduler import tag_parts
from gpuyard.backends.podman.host import Place
from gpuyard.backends.run import LIVE_STATES
from gpuyard.findings import GpuyardError
from gpuyard.provider.storage import shell_library


def in_folder(folder: str, script: str) -> str:
    """With the functions of artifacts.sh and code.sh."""
    return f"cd {shell.quote(folder)} || exit\n{shell_library('artifacts')}\n{shell_library('code')}\n{script}"


@dataclass(frozen=True)
class Unused:
    """Paths by id."""

    free: dict[str, str]
    held: dict[str, str]
    """Those that a queued or running job needs, or might need, if the scheduler doesn't answer."""


def unused(queue: Queue | Place, stack: str, keep: Collection[str]) -> Unused:
    """What the stack made, other than `keep` and what the job scripts on the cluster name."""
    script = f"[ -d {shell.quote(queue.folder)} ] || exit 0\n{in_folder(queue.folder, 'inventory')}"
    result = queue.transport.run(script)
    if result.status:
        cause = f"{queue.folder} on {queue.transport.address} can't be read: {result.tail()}"
        raise GpuyardError(cause, "Check the cluster's `dir`, and your rights to it.")
    lines = result.text.splitlines()
    named = {part for line in lines if line.startswith("script ") for part in tag_parts(line)}
    records = [line.split("\t") for line in lines if line.startswith("made\t")]
    found = {row[1]: row[3] for row in records if len(row) == 4 and row[2] == stack and row[1] not in {*keep, *named}}
    live = queue.sightings() if found else []
    if live is None:
        return Unused({}, found)
    needed = {part for seen in live if seen.state in LIVE_STATES for part in tag_parts(seen.tag)}
    return Unused({k: v for k, v in found.items() if k not in needed}, {k: v for k, v in found.items() if k in needed})


def discard(queue: Queue | Place, paths: dict[str, str]) -> None:
    calls = " &&\n".join(shell.join(["discard", *item]) for item in paths.items())
    if paths and (result := queue.transport.run(in_folder(queue.folder, calls))).status:
        cause = f"Unused files in {queue.folder} can't be removed: {result.tail()}"
        raise GpuyardError(cause, "Check your rights there.")
