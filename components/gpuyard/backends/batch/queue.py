"""Talking to a cluster's scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution.run import QueueEntry
from gpuyard.execution.script import call
from gpuyard.findings import GpuyardError
from gpuyard.interfaces.scheduler import Scheduler
from gpuyard.remote.process import Result
from gpuyard.remote.transport import UnreachableError
from gpuyard.storage.place import Place

_COMMAND_NOT_FOUND = 127


@dataclass(frozen=True)
class Queue(Place):
    scheduler: Scheduler

    def ask(self, script: str) -> Result:
        return super().ask(f"GPUYARD_DIR={shell.quote(self.folder)}\n{script}")

    def cancel_command(self, ids: Sequence[str]) -> str:
        return shell.join([self.scheduler.cancel_program, *ids])

    def _is_absent(self, result: Result) -> bool:
        """Whether the scheduler's commands are missing, or were installed and never set up."""
        unconfigured = any(words in result.tail() for words in self.scheduler.unconfigured)
        return result.status == _COMMAND_NOT_FOUND or bool(result.status and unconfigured)

    def _absence(self, result: Result) -> UnreachableError:
        host = "this machine" if self.transport.address == "local" else self.transport.address
        cause = f"There is no scheduler on {host}:\n  {result.tail(1)}"
        fix = "Set the cluster's `ssh` to a login node and its `kind` to what runs\n  there, then run `pulumi up`."
        return UnreachableError(cause, f"{fix} Without a scheduler, use `kind: local` or `kind: ssh`.")

    def confirm_present(self) -> None:
        if self._is_absent(result := self.ask(self.scheduler.live_query())):
            raise self._absence(result)

    def silence(self, result: Result) -> UnreachableError:
        if self._is_absent(result):
            return self._absence(result)
        cause = f"The scheduler on {self.transport.address} does not answer: {result.tail(2)}"
        return UnreachableError(cause, "Try again later. That says nothing about your jobs.")

    def queue_entries(self) -> list[QueueEntry] | None:
        result = self.ask(self.scheduler.live_query())
        return None if result.status else self.scheduler.read_live(result.text)

    def known_entries(self) -> list[QueueEntry]:
        if (result := self.ask(self.scheduler.live_query())).status:
            raise self.silence(result)
        return self.scheduler.read_live(result.text)

    def submit(
        self,
        path: str,
        after: Sequence[str] = (),
        before: str = "",
        then: str = "",
        noted_in: str = "",
        token: str = "",
        even_if_failed: bool = False,
    ) -> str:
        """Returns the id. The shell in `before` and `then` runs in the same round trip, and `then` has `$id`.

        While it lasts, the folder `noted_in` says so to `await_submission`.
        """
        lines, name = [f"cd {shell.quote(self.folder)} || exit"], path.rpartition("/")[2].removeprefix(f".{token}.")
        if noted_in:
            lines.append(call("submit_once", "gpuyard_begin_submission", shell.quote(noted_in), token and f".{token}"))
        lines += [before, self.scheduler.submit(shell.quote(path), after, even_if_failed), then, 'echo "$id"']
        result = self.ask("\n".join(lines))
        if self._is_absent(result) or (result.status and any(word in result.errors for word in self.scheduler.silent)):
            raise self.silence(result)
        if result.status:
            cause = f"The scheduler on {self.transport.address} refused {name}: {result.tail(4)}"
            raise GpuyardError(cause, "Check the job's account, queue and resources against the site's.")
        return result.text.split()[-1]

    def await_submission(self, noted_in: str, then: str = "", token: str = "") -> str:
        """A submission goes on without its client. Returns what the shell in `then` prints."""
        waiting = call("submit_once", "gpuyard_await_submission", shell.quote(noted_in), token and f".{token}")
        return self.transport.run(f"cd {shell.quote(self.folder)} || exit\n{waiting}\n{then}").text
