"""Warning of the live runs of a job whose script is removed. They continue, but no command shows them."""

from gpuyard.execution import layout
from gpuyard.execution.run import LIVE_STATES
from gpuyard.execution.tags import tag_parts
from gpuyard.provider.schema import FileInputs
from gpuyard.storage.connection import Connection


def warning(connection: Connection, script: FileInputs) -> str | None:
    place, key = connection.place(script.folder), tag_parts(script.content)[:1]
    # The queue is read once, however many scripts are removed.
    entries = connection.storage.once(("queue", script.folder), place.queue_entries) or []
    live = [entry for entry in entries if entry.id and entry.state in LIVE_STATES and tag_parts(entry.tag)[:1] == key]
    if not key or not (ids := list(dict.fromkeys(entry.id for entry in live))):
        return None
    return (
        f"{script.folder}/{script.path} is gone, but what was submitted from it goes on: {', '.join(ids)}. "
        f"`gpuyard status` no longer shows that. Logs go to {script.folder}/{layout.LOGS}.\n"
        f"  fix: To end it, run on {script.host}: {place.cancel_command(ids)}"
    )
