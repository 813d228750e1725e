"""Runs several commands on a host in one round trip."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Transport

NOT_FOUND = 127


@dataclass(frozen=True)
class Answer:
    output: str = ""
    status: int = 0
    errors: str = ""

    @property
    def text(self) -> str:
        """This is empty after a failure, since qstat prints well-formed JSON even when its server is down."""
        return "" if self.status else self.output.strip()

    @property
    def complaint(self) -> str:
        lines = (self.errors.strip() or self.output.strip()).splitlines()
        return " ".join(line.strip() for line in lines[-2:]).rstrip(".") or f"exit status {self.status}"


Answers = Mapping[str, Answer]


def ask(transport: Transport, questions: Mapping[str, str]) -> dict[str, Answer]:
    """Each question is a script, and runs in its own subshell of one login shell."""
    mark = f"<{secrets.token_hex(8)}>"
    steps = (f"(\n{script}\n)\nprintf '{mark}%s{mark}' $?; printf '{mark}' >&2" for script in questions.values())
    result = transport.run("\n".join(["exec </dev/null", *steps]), login=True)
    pieces, errors = result.text.split(mark), result.errors.split(mark)
    if len(pieces) <= 2 * len(questions):
        cause = f"The shell on {transport.address} stopped early: {result.tail(2)}"
        raise GpuyardError(cause, "Check that `bash -l` works there.")
    errors += [""] * len(questions)
    return {name: Answer(pieces[2 * n], int(pieces[2 * n + 1]), errors[n]) for n, name in enumerate(questions)}
