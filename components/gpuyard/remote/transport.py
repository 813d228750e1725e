"""Running a POSIX shell script on a host, whatever its login shell is and whatever that prints."""

import os
import secrets
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import chain, takewhile
from typing import BinaryIO

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.remote.kept_shell import KeptShell
from gpuyard.remote.process import Process, Result, send_input, try_to_write
from gpuyard.remote.threads import in_background

# The login shell sees only this, which csh, fish and zsh all read alike. The script follows on
# standard input as one line, so it is in no process list, and the rest of the input is its own.
_READ_AND_RUN = 'IFS= read -r script; eval "$(printf %b "$script")"'

# With no terminal, nothing tells a command that its client is gone, but a write to the client then fails.
# Through a master connection that holds only for standard output, so the empty frames go there.
_WHILE_CONNECTED = r"""set -m
(SCRIPT
) <&0 &
work=$!
(trap '' PIPE; while printf 'MARK\n'; do sleep 1 >&-; done; kill -- "-$work") </dev/null 2>/dev/null &
set +m
disown $!
wait "$work"
status=$?
kill -- "-$!" 2>/dev/null
exit "$status"
"""

CONNECT_TIMEOUT_S = 20


class UnreachableError(GpuyardError):
    """The host did not answer, or refused us. It says nothing about what is on the host."""


def no_route(address: str, host: str, port: int, reason: object) -> UnreachableError:
    cause = f"{address} can't connect to {host}:{port}: {reason}."
    return UnreachableError(cause, "Check that the job listens on 0.0.0.0, and that the site allows SSH tunnels.")


def cut_off(address: str, error_text: str) -> UnreachableError:
    cause = f"The connection to {address} ended in the middle of a command."
    return UnreachableError(f"{cause} {error_text}".strip(), "Check that you can log in there, and try again.")


class Transport(ABC):
    def __init__(self, address: str) -> None:
        self.address = address
        self._login_lock = threading.Lock()
        self._login_tried = False
        self._login_failure: UnreachableError | None = None
        self._shell_lock = threading.Lock()
        self._shell: KeptShell | None = None
        self._early: deque[Future[tuple[ExitStack, Process]]] = deque()

    def log_in_once(self) -> None:
        """A failed login is never tried again: three failures lock an account at some sites."""
        with self._login_lock:
            if not self._login_tried:
                try:
                    self._log_in()
                except UnreachableError as error:
                    self._login_failure = error
                self._login_tried = True
        if self._login_failure:
            raise self._login_failure

    def _log_in(self) -> None:
        return

    @abstractmethod
    def dial(self, host: str, port: int) -> AbstractContextManager[Process]:
        """Opens a TCP connection from the remote machine."""

    @abstractmethod
    def terminal_command(self, command: str) -> list[str]:
        """Returns the local command that runs `command` remotely, on this terminal."""

    @abstractmethod
    def start(self, command: str) -> AbstractContextManager[Process]:
        """Hands the command to the user's login shell. Leaving the context ends it."""

    @property
    def is_crowded(self) -> bool:
        """Whether the host has too few sessions for an idle shell to keep one."""
        return False

    def start_a_login_shell(self) -> None:
        """The next script that needs one then waits neither for its channel nor for the user's login files."""
        held = ExitStack()
        if not (self._early or self.is_crowded):
            self._early.append(in_background(lambda: (held, held.enter_context(self._new_shell(login=True)))))
            threading.Thread(target=self._give_way_if_crowded, daemon=True).start()

    def _give_way_if_crowded(self) -> None:
        """Another process may need the session that a shell which was started ahead holds."""
        while self._early:
            time.sleep(1)
            if self.is_crowded:
                self.close_idle_shells()

    @contextmanager
    def _new_shell(self, login: bool) -> Iterator[Process]:
        with self.start(f"exec {shell.LOGIN_SHELL if login else 'sh'} -c '{_READ_AND_RUN}'") as process:
            if login:
                try_to_write(process, _as_one_line(f"{shell.READ_LOGIN_FILES}\n{_READ_AND_RUN}"))
            yield process

    @contextmanager
    def _reading_shell(self, login: bool) -> Iterator[Process]:
        held, process = ExitStack(), None
        with suppress(IndexError, GpuyardError):
            held, process = self._early.pop().result() if login else (held, None)
        with held:
            yield process or held.enter_context(self._new_shell(login))

    def run(
        self,
        script: str,
        *,
        login: bool = False,
        ends_with_us: bool = False,
        feed: Iterable[bytes] = (),
        on_output: Callable[[bytes], object] | None = None,
        on_errors: Callable[[bytes], object] | None = None,
    ) -> Result:
        """`login` gives the script bash, `module` and the site's PATH. `on_output` gets output as it comes.

        With `ends_with_us`, which needs `login`, the script is stopped once this process has gone.
        """
        mark = f"\x1e{secrets.token_hex(8)}"
        script = _WHILE_CONNECTED.replace("MARK", mark).replace("SCRIPT", script) if ends_with_us else script
        framed = f"printf '{mark}'; printf '{mark}' >&2\n(\n{script}\n)\nprintf '{mark}%s\\n' $?"
        # The far side stays until its input ends: sshd drops a whole connection that writes to a closed channel.
        framed += "\nexec cat >/dev/null 2>&1"
        answered = threading.Event()
        feed = takewhile(lambda _: not answered.is_set(), feed)
        line = _as_one_line(framed)
        kept: list[bytes] = []
        errors: list[bytes] = []
        feed_failure: list[Exception] = []
        with self._reading_shell(login) as process:
            writer = threading.Thread(target=send_input, args=(process, chain([line], feed), feed_failure), daemon=True)
            reader = threading.Thread(
                target=_read_errors, args=(process, mark.encode(), errors, on_errors), daemon=True
            )
            writer.start()
            reader.start()
            status = _read_framed(iter(process.read_output, b""), mark.encode(), on_output or kept.append)
            answered.set()
            # Something that a login file started may hold the stream open, and the feed may be a keyboard.
            writer.join(timeout=2)
            reader.join(timeout=2)
        if feed_failure:
            raise feed_failure[0]
        error_text = b"".join(errors).decode(errors="replace").rpartition(mark)[2]
        if status is None:
            raise self.cut_off(error_text.strip())
        return Result(status, b"".join(kept), error_text)

    def run_short(self, script: str, functions: str = "") -> Result:
        """Runs a script in one round trip, with no login environment.

        Other short scripts wait for it. `functions` are sent only once.
        """
        while kept := self.kept_shell():
            if (result := kept.run(script, functions)) is not None:
                return result
        return self.run(f"exec </dev/null\n{functions}\n{script}")

    def kept_shell(self) -> KeptShell | None:
        with self._shell_lock:
            if self.is_crowded:
                return None
            if self._shell is None or self._shell.has_ended:
                self._shell = KeptShell(self.start("exec sh"), self.cut_off, lambda: self.is_crowded)
            return self._shell

    def close_idle_shells(self) -> None:
        if self._shell:
            self._shell.close()
        with suppress(IndexError, GpuyardError):
            while self._early[-1].done():
                self._early.pop().result()[0].close()

    def run_attached(self, script: str) -> int:
        """Runs a script in a login shell, on this process's own input and output. It ends with this process."""

        def show(stream: BinaryIO, data: bytes) -> None:
            stream.write(data)
            stream.flush()

        typed = () if sys.stdin.isatty() else iter(lambda: os.read(0, 1 << 16), b"")
        return self.run(
            script,
            login=True,
            ends_with_us=True,
            feed=typed,
            on_output=lambda data: show(sys.stdout.buffer, data),
            on_errors=lambda data: show(sys.stderr.buffer, data),
        ).status

    def cut_off(self, error_text: str) -> GpuyardError:
        return cut_off(self.address, error_text)


def _as_one_line(script: str) -> bytes:
    return script.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n"


def _read_errors(process: Process, mark: bytes, kept: list[bytes], emit: Callable[[bytes], object] | None) -> None:
    """What comes before the mark is the login files' noise, which only explains a failure."""
    chunks = iter(process.read_errors, b"")
    for chunk in chunks:
        kept.append(chunk)
        if emit and mark in (so_far := b"".join(kept)):
            for shown in chain([so_far.partition(mark)[2]], chunks):
                emit(shown)
            kept.clear()


def _read_framed(chunks: Iterator[bytes], mark: bytes, emit: Callable[[bytes], object]) -> int | None:
    """Passes on what follows the first mark, until a mark with a status. One with none is only a sign of life."""
    pending, started = b"", False
    for chunk in chunks:
        pending += chunk
        if not started:
            if mark not in pending:
                continue
            started, pending = True, pending.partition(mark)[2]
        pending = pending.replace(mark + b"\n", b"")
        held = pending.find(mark)
        if held < 0:
            held = next((len(pending) - n for n in range(len(mark), 0, -1) if pending.endswith(mark[:n])), len(pending))
        if held:
            emit(pending[:held])
            pending = pending[held:]
        if pending.startswith(mark) and b"\n" in pending:
            return int(pending[len(mark) :].partition(b"\n")[0])
    return None
