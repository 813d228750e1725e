"""The runs of a stack's jobs on one cluster: finding, submitting and cancelling them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from gpuyard import shell
from gpuyard.backends import folder_records
from gpuyard.backends.batch.queue import Queue
from gpuyard.backends.batch.run_state import decide
from gpuyard.execution import layout
from gpuyard.execution.launch import Launch
from gpuyard.execution.notes import Notes, mark, marked, note, oldest_first
from gpuyard.execution.run import LIVE_STATES, QueueEntry, Run
from gpuyard.execution.tags import tag_parts, token_in
from gpuyard.findings import GpuyardError
from gpuyard.storage.records import write_script
from gpuyard.storage.run_notes import RunNotes

_MOST_IDS = 500
_END_OF_QUEUE = "\x1f"


_SUBMITTED_WITHIN_S = 120


class Runs:
    def __init__(self, queue: Queue, own: RunNotes) -> None:
        self.queue, self.own = queue, own
        self.outage: GpuyardError | None = None
        """This is set when the last listing got no answer from the scheduler."""
        self.live: list[QueueEntry] = []
        self.anothers: set[str] = set()
        """The last listing also found all of the user's live jobs, and the names that another stack has used here."""

    def notes_of(self, run: Run) -> Notes | None:
        folder, transport = self.queue.folder, self.queue.transport
        written = transport.run_short(self.own.query(folder, [run.name], run.id)).text
        return self.own.read(written, [run.name], f"{folder} on {transport.address}").notes.get((run.name, run.id))

    def find(self, keys: Mapping[str, str], only: str = "") -> list[Run]:
        """Lists the runs of the jobs with these names and run keys, oldest first, from one reading of the queue."""
        queue = self.queue
        # The queue comes first: a run that ends in between has then left its note.
        result = queue.ask(
            f"({queue.scheduler.live_query()})\nstatus=$?\nprintf '{_END_OF_QUEUE}'\n"
            f"{self.own.query(queue.folder, keys, only)}\nexit $status"
        )
        self.outage = queue.silence(result) if result.status else None
        listing, _, written = result.text.partition(_END_OF_QUEUE)
        found = self.own.read(written, keys, f"{queue.folder} on {queue.transport.address}")
        listed = [] if self.outage else queue.scheduler.read_live(listing)
        self.live, self.anothers = [entry for entry in listed if entry.state in LIVE_STATES], found.anothers
        notes, names = found.notes, {key: name for name, key in keys.items()}
        restarts = {job_id for each in notes.values() for job_id in each.scheduler_ids[1:]}
        for entry in (entry for entry in listed if entry.id not in restarts and only in ("", entry.id)):
            name, token = names.get("".join(tag_parts(entry.tag)[:1])), token_in(entry.tag)
            # Notes with another token are those of a former run that had this id.
            if name and ((name, entry.id) not in notes or notes[name, entry.id].token != token):
                notes[name, entry.id] = Notes(entry.id, token=token)
        seen = self._what_the_scheduler_says(notes, keys, listed)
        outage, order = "the scheduler does not answer" if self.outage else None, oldest_first(notes.values())
        return [decide(key[0], notes[key], seen[key], outage) for key in sorted(notes, key=lambda k: order(notes[k]))]

    def _what_the_scheduler_says(
        self, notes: Mapping[tuple[str, str], Notes], keys: Mapping[str, str], listed: Sequence[QueueEntry]
    ) -> dict[tuple[str, str], list[QueueEntry]]:
        """History is asked only about runs that ended in some way that their notes don't explain."""

        def of_each(entries: Sequence[QueueEntry]) -> dict[tuple[str, str], list[QueueEntry]]:
            by_id = defaultdict(list)
            for entry in entries:
                by_id[entry.id].append(entry)
            return {
                (name, run_id): [e for e in by_id[each.scheduler_ids[-1]] if _is_of(e, name, keys[name], each)]
                for (name, run_id), each in notes.items()
            }

        seen = of_each(listed)
        unclear = [
            each.scheduler_ids[-1]
            for key, each in sorted(notes.items(), key=lambda item: item[1].number)
            if not any(entry.state in LIVE_STATES for entry in seen[key])
            and not (each.all_ended and max(each.statuses) < 128)
        ]
        if unclear:
            answer = self.queue.ask(self.queue.scheduler.history_query(unclear[-_MOST_IDS:]))
            history = of_each(self.queue.scheduler.read_history(answer.text))
            # Accounting runs behind the queue, so it may still take a run for live that the queue has seen end.
            for key, entries in history.items():
                is_stale = bool(seen[key] or self.outage or not notes[key].token)
                seen[key] += [entry for entry in entries if not (is_stale and entry.state in LIVE_STATES)]
        return seen

    def submit(self, launch: Launch, script: str, keys: Mapping[str, str], before: str = "", then: str = "") -> str:
        """`keys` has the run keys of its `after`. A signed copy of the script is submitted, and stays in the record."""
        name, token, parents = launch.name, launch.token, launch.parents_among(self.find(keys) if keys else [])
        if keys and self.outage:
            raise self.outage
        draft, request = f"{layout.RECORDS}/{name}/.{token}.{name}", launch.declaration.request
        write = write_script(draft, {"sh": launch.script(script, parents, self.queue.folder)})
        before = f"gpuyard_copy={draft}.sh; mkdir -p {layout.LOGS}; {write} || exit\n{before}"
        record = f'{layout.record(name, "")}"$id"'
        steps = [
            note(name, '"$id"', event, words, self.own.stack, token)
            for event, words in {"submitted": "", "asks": f"{request['gpus']} {request['nodes']}"}.items()
        ]
        steps += [then, f"cp {draft}.sh {record}.sh", write_script(record, {"json": f"{launch.record(parents)}\n"})]
        path, live = f"{self.queue.folder}/{draft}.sh", [run.id for run in parents if run.is_live]
        noted_in = f"{layout.RUNS}/{name}"
        return self.queue.submit(path, live, before, "\n".join(steps), noted_in, token, launch.even_if_failed)

    def settle(self, name: str, key: str, token: str) -> str | None:
        self.queue.await_submission(f"{layout.RUNS}/{name}", token=token)
        found = next((run.id for run in self.find({name: key}) if run.token == token), None)
        if self.outage and not found:
            raise self.outage
        return found

    def submit_once(self, launch: Launch, key: str, parents: Mapping[str, str], versions: Sequence[str]) -> str:
        """Returns the run of the first of `versions`, which all mean one job, even if no earlier attempt learnt its id.

        The marker's word is that id. Until the scheduler has answered, it is `after` and the runs before this one.
        """
        name, version = launch.name, versions[0]
        said = self.queue.await_submission(f"{layout.RUNS}/{name}", then=marked(name, versions)).split()
        if said and said[0] != "after":
            return said[0]
        runs = [run.id for run in self.find({name: key})]
        if self.outage:
            raise self.outage
        if said and (since := [run for run in runs if run not in said]):
            self.queue.ask(f"cd {shell.quote(self.queue.folder)} && {mark(name, version, shell.quote(since[-1]))}")
            return since[-1]
        before = mark(name, version, shell.quote(" ".join(["after", *runs])))
        if (script := folder_records.read(self.queue, layout.script(name))) is None:
            raise GpuyardError(f"The script of `{name}` is gone.", "Run `pulumi up` again, with its refresh.")
        return self.submit(launch, script, parents, f"{before} || exit", mark(name, version, '"$id"'))

    def cancel(self, run: Run, event: str | None = "cancelled") -> None:
        cancel = self.queue.scheduler.cancel(run.scheduler_ids[-1:], run.member)
        noted = note(run.name, shell.quote(run.id), event, stack=self.own.stack, token=run.token) if event else ":"
        result = self.queue.ask(f"({cancel}) || exit\ncd {shell.quote(self.queue.folder)} && {noted}\nexit 0")
        if result.status:
            raise GpuyardError(f"{run.name}@{run.id} can't be cancelled: {result.tail(2)}", "Try again in a moment.")


def _is_of(entry: QueueEntry, name: str, key: str, notes: Notes) -> bool:
    """Whether an entry that has the run's id is that run, by the best evidence that the scheduler has kept."""
    if entry.submitted is None:
        is_ours = bool(notes.token) or tag_parts(entry.tag)[:1] == [key]
        return is_ours and token_in(entry.tag) == notes.token
    if entry.command:
        if notes.token:
            return notes.token in entry.command
        if f"{name}.sh" not in entry.command:
            return False
    latest = max((*notes.times("submitted"), *notes.times("started"), *notes.times("exit")), default=entry.submitted)
    return entry.submitted <= latest + _SUBMITTED_WITHIN_S
