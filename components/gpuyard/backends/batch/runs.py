"""The runs of a stack's jobs on one cluster: finding, submitting and cancelling them."""

from collections.abc import Mapping, Sequence

from gpuyard import shell
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.run_state import decide
from gpuyard.execution import layout
from gpuyard.execution.notes import PRINT_NOTES, Notes, mark, marked, note, read_notes
from gpuyard.execution.run import LIVE_STATES, QueueEntry, Run, parents_to_wait_for
from gpuyard.execution.tags import tag_parts
from gpuyard.findings import GpuyardError

_MOST_IDS = 500
_END_OF_QUEUE = "\x1f"


class Runs:
    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.outage: GpuyardError | None = None
        """This is set when the last listing got no answer from the scheduler."""

    def find(self, keys: Mapping[str, str]) -> list[Run]:
        """Lists the runs of the jobs with these names and run keys, oldest first, from one reading of the queue."""
        place = shell.quote(f"{self.queue.folder}/{layout.RUNS}")
        notes_query = f"(cd {place} && {PRINT_NOTES}) 2>/dev/null"
        # The queue comes first: a run that ends in between has then left its note.
        result = self.queue.ask(
            f"({self.queue.scheduler.live_query()})\nstatus=$?\nprintf '{_END_OF_QUEUE}'\n{notes_query}\nexit $status"
        )
        self.outage = self.queue.silence(result) if result.status else None
        listing, _, written = result.text.partition(_END_OF_QUEUE)
        seen = [] if self.outage else self.queue.scheduler.read_live(listing)
        notes = read_notes(written, keys)
        names = {key: name for name, key in keys.items()}
        restarts = {job_id for found in notes.values() for job_id in found.scheduler_ids[1:]}
        for entry in seen:
            if (name := names.get("".join(tag_parts(entry.tag)[:1]))) and entry.id not in restarts:
                notes.setdefault((name, entry.id), Notes(entry.id))
        by_id = self._with_history([s for s in seen if "".join(tag_parts(s.tag)[:1]) in names], list(notes.values()))
        outage = "the scheduler does not answer" if self.outage else None
        ordered = sorted(notes.items(), key=lambda item: item[1].order)
        return [decide(name, found, by_id.get(found.scheduler_ids[-1], []), outage) for (name, _), found in ordered]

    def _with_history(self, seen: Sequence[QueueEntry], notes: Sequence[Notes]) -> dict[str, Sequence[QueueEntry]]:
        """History is asked only about runs that ended in some way that their notes don't explain."""
        live = {entry.id for entry in seen if entry.state in LIVE_STATES}
        unclear = [
            found.scheduler_ids[-1]
            for found in notes
            if found.scheduler_ids[-1] not in live and not (found.all_ended and max(found.statuses) < 128)
        ]
        history = []
        if unclear:
            answer = self.queue.ask(self.queue.scheduler.history_query(unclear[-_MOST_IDS:]))
            history = self.queue.scheduler.read_history(answer.text)
        # Accounting runs behind the queue, so it may still take a run for live that the queue has seen end.
        ended = {entry.id for entry in seen}
        by_id: dict[str, Sequence[QueueEntry]] = {}
        for entry in (*seen, *history):
            is_stale = entry in history and entry.state in LIVE_STATES and (entry.id in ended or self.outage)
            if not is_stale:
                by_id[entry.id] = [*by_id.get(entry.id, ()), entry]
        return by_id

    def submit(
        self,
        name: str,
        parents: Mapping[str, str],
        before: str = "",
        then: str = "",
        noted_in: str = "",
        arguments: Sequence[str] = (),
    ) -> str:
        """`parents` has the names and run keys of its `after`."""
        before, then = f"mkdir -p {layout.LOGS}\n{before}", "\n".join([note(name, '"$id"', "submitted"), then])
        script = f"{self.queue.folder}/{layout.script(name)}"
        return self.queue.submit(script, self._to_wait_for(name, parents), before, then, noted_in, arguments)

    def submit_once(self, name: str, key: str, parents: Mapping[str, str], versions: Sequence[str]) -> str:
        """Returns the run of the first of `versions`, which all mean one job, even if no earlier attempt learnt its id.

        The marker's word is that id. Until the scheduler has answered, it is `after` and the runs before this one.
        """
        folder, version = f"{layout.RUNS}/{name}", versions[0]
        said = self.queue.await_submission(folder, then=marked(name, versions)).split()
        if said and said[0] != "after":
            return said[0]
        runs = [run.id for run in self.find({name: key})]
        if self.outage:
            raise self.outage
        if said and (since := [run for run in runs if run not in said]):
            self.queue.ask(f"cd {shell.quote(self.queue.folder)} && {mark(name, version, shell.quote(since[-1]))}")
            return since[-1]
        before = mark(name, version, shell.quote(" ".join(["after", *runs])))
        return self.submit(name, parents, f"{before} || exit", mark(name, version, '"$id"'), folder)

    def _to_wait_for(self, name: str, parents: Mapping[str, str]) -> Sequence[str]:
        runs = self.find(parents) if parents else []
        if parents and self.outage:
            raise self.outage
        return [run.id for run in parents_to_wait_for(name, parents, runs)]

    def cancel(self, run: Run, event: str = "cancelled") -> None:
        cancel = self.queue.scheduler.cancel(run.scheduler_ids[-1:])
        noted = note(run.name, shell.quote(run.id), event)
        result = self.queue.ask(f"({cancel}) && cd {shell.quote(self.queue.folder)} && {noted}")
        if result.status:
            raise GpuyardError(f"{run.name}@{run.id} can't be cancelled: {result.tail(2)}", "Try again in a moment.")
