"""Talking to a cluster's scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.backends.batch.scheduler import Scheduler, Sighting
from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Result, Transport, UnreachableError


@dataclass(frozen=True)
class Queue:
    transport: Transport
    scheduler: Scheduler
    folder: str

    def ask(self, script: str) -> Result:
        """In a login shell, without which the scheduler's commands may be missing."""
        return self.transport.run(f"exec </dev/null\n{script}", login=True)

    def silence(self, result: Result) -> UnreachableError:
        cause = f"The scheduler on {self.transport.address} does not answer: {result.tail(2)}"
        return UnreachableError(cause, "Try again later. That says nothing about your jobs.")

    def sightings(self) -> list[Sighting] | None:
        """None if the scheduler doesn't answer."""
        result = self.ask(self.scheduler.live_query())
        return None if result.status else self.scheduler.read_live(result.text)

    def known_sightings(self) -> list[Sighting]:
        if (result := self.ask(self.scheduler.live_query())).status:
            raise self.silence(result)
        return self.scheduler.read_live(result.text)

    def submit(self, path: str, after: Sequence[str] = (), before: str = "", then: str = "") -> str:
        """`before` and `then` are shell, and `then` has `$id`. They are one round trip with it."""
        submission = self.scheduler.submit(shell.quote(path), after)
        result = self.ask(f'cd {shell.quote(self.folder)} || exit\n{before}\n{submission}\n{then}\necho "$id"')
        if result.status:
            cause = f"The scheduler on {self.transport.address} refused {path.rpartition('/')[2]}: {result.tail(4)}"
            raise GpuyardError(cause, "Check the job's account, queue and resources against the site's.")
        return result.text.split()[-1]
