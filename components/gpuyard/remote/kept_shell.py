"""One shell that stays, for short scripts.

A new SSH channel costs two round trips and the user's login files. Here a script is sent at once, whatever is still on
its way, and answers come back in order: so scripts that arrive together share one round trip.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress

from gpuyard import shell
from gpuyard.remote.process import Process, Result, try_to_write


class KeptShell:
    def __init__(
        self, started: AbstractContextManager[Process], cut_off: Callable[[str], Exception], must_go: Callable[[], bool]
    ) -> None:
        """`started` is an `sh` that reads its input. It is closed once `must_go`."""
        self._mark, self._cut_off = f"\x1e{secrets.token_hex(8)}", cut_off
        self._defined: set[str] = set()
        self._waiting: deque[Future[Result]] = deque()
        self._sending = threading.Lock()
        self._failure: Exception | None = None
        self._is_closed = False
        channel = ExitStack()
        self._process = channel.enter_context(started)
        threading.Thread(target=self._listen, args=(channel,), daemon=True).start()
        threading.Thread(target=self._close_when, args=(must_go,), daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._is_closed or self._failure is not None

    def close(self) -> None:
        """The scripts that it has been sent are still answered."""
        with self._sending, suppress(OSError, EOFError):
            self._is_closed = self._failure is None
            self._process.close_input()

    def _close_when(self, must_go: Callable[[], bool]) -> None:
        while not (self.has_ended or must_go()):
            time.sleep(1)
        self.close()

    def run(self, script: str, functions: str) -> Result | None:
        """Returns None if the shell had been closed, and so has not run it."""
        mark = self._mark
        # The braces keep a script from running at all if a lost connection cuts it short.
        framed = (
            f"{{ printf '{mark}'; errors=$(exec 2>&1 >&3 3>&- </dev/null; eval {shell.quote(script)})\n"
            f"printf '{mark}%s %s{mark}' $? \"$errors\"; }} 3>&1\n"
        )
        answer: Future[Result] = Future()
        with self._sending:
            if self._is_closed:
                return None
            if self._failure:
                raise self._failure
            if functions not in self._defined:
                self._defined.add(functions)
                framed = f"{functions}\n{framed}"
            self._waiting.append(answer)
            # If the shell has ended, the listener notices and fails the answer.
            try_to_write(self._process, framed.encode())
        return answer.result()

    def _listen(self, channel: ExitStack) -> None:
        error_text: deque[bytes] = deque(maxlen=1)
        errors = threading.Thread(target=lambda: error_text.extend(iter(self._process.read_errors, b"")), daemon=True)
        errors.start()
        with suppress(OSError), channel:
            fields = self._fields()
            # What comes before an answer is the login files' noise.
            for _, output, ending in zip(fields, fields, fields, strict=False):
                status, _space, complaint = ending.decode(errors="replace").partition(" ")
                self._waiting.popleft().set_result(Result(int(status), output, complaint))
            errors.join(timeout=2)
        with self._sending:
            self._failure = self._cut_off(b"".join(error_text).decode(errors="replace").strip())
            for answer in self._waiting:
                answer.set_exception(self._failure)

    def _fields(self) -> Iterator[bytes]:
        mark, pending = self._mark.encode(), bytearray()
        for chunk in iter(self._process.read_output, b""):
            searched = max(0, len(pending) - len(mark))
            pending += chunk
            while (end := pending.find(mark, searched)) >= 0:
                yield bytes(pending[:end])
                del pending[: end + len(mark)]
                searched = 0
