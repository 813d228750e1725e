"""Removing the images, environments and code that nothing needs any more."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution.run import LIVE_STATES, QueueEntry
from gpuyard.execution.tags import tag_parts
from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Transport
from gpuyard.storage.files import Storage, artifact_functions


def in_folder(folder: str, script: str) -> str:
    return f"cd {shell.quote(folder)} || exit\n{artifact_functions()}\n{script}"


@dataclass(frozen=True)
class Unused:
    """Both fields map an artifact's id to its path."""

    free: dict[str, str]
    held: dict[str, str]
    """A queued or running job needs these. If the scheduler doesn't answer, all are held."""


def unused(
    storage: Storage,
    folder: str,
    stack: str,
    keep: Collection[str],
    queue_entries: Callable[[], list[QueueEntry] | None],
) -> Unused:
    """Finds the stack's artifacts that neither `keep` nor any job script on the cluster names."""
    lines = storage.read(folder, "inventory", folder, stack).text.splitlines()
    wanted = {*keep, *(part for line in lines if line.startswith("script ") for part in tag_parts(line))}
    records = (line.split(" ", 2) for line in lines if line.startswith("made "))
    found = {made: path for _, made, path in records if made not in wanted}
    live = queue_entries() if found else []
    if live is None:
        return Unused({}, found)
    needed = {part for entry in live if entry.state in LIVE_STATES for part in tag_parts(entry.tag)}
    return Unused({k: v for k, v in found.items() if k not in needed}, {k: v for k, v in found.items() if k in needed})


def discard(transport: Transport, folder: str, paths: dict[str, str]) -> None:
    calls = " &&\n".join(shell.join(["discard", *item]) for item in paths.items())
    if paths and (result := transport.run(in_folder(folder, calls))).status:
        raise GpuyardError(f"Unused files in {folder} can't be removed: {result.tail()}", "Check your rights there.")
