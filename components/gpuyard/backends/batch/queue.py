"""Talking to a cluster's scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.backends.batch.scheduler import Scheduler, Sighting
from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Result, Transport, UnreachableError

_COMMAND_NOT_FOUND = 127


@dataclass(frozen=True)
class Queue:
    transport: Transport
    scheduler: Scheduler
    folder: str

    def ask(self, script: str) -> Result:
        """In a login shell, without which the scheduler's commands may be missing."""
        return self.transport.run(f"exec </dev/null\n{script}", login=True)

    def _is_absent(self, result: Result) -> bool:
        """Its commands are missing, or were installed and never set up."""
        unconfigured = any(words in result.tail() for words in self.scheduler.unconfigured)
        return result.status == _COMMAND_NOT_FOUND or bool(result.status and unconfigured)

    def _absence(self, result: Result) -> UnreachableError:
        host = "this machine" if self.transport.address == "local" else self.transport.address
        cause = f"There is no scheduler on {host}:\n  {result.tail(1)}"
        fix = "Set the cluster's `ssh` to a login node and its `kind` to what runs\n  there, then run `pulumi up`."
        return UnreachableError(cause, f"{fix} Without a scheduler, use `kind: podman`.")

    def confirm_present(self) -> None:
        if self._is_absent(result := self.ask(self.scheduler.live_query())):
            raise self._absence(result)

    def silence(self, result: Result) -> UnreachableError:
        if self._is_absent(result):
            return self._absence(result)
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
        if self._is_absent(result):
            raise self._absence(result)
        if result.status:
            cause = f"The scheduler on {self.transport.address} refused {path.rpartition('/')[2]}: {result.tail(4)}"
            raise GpuyardError(cause, "Check the job's account, queue and resources against the site's.")
        return result.text.split()[-1]
