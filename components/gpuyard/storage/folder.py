"""Finding out on the cluster what its `dir` stands for."""

import posixpath
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.remote.transport import Transport


@dataclass(frozen=True)
class Found:
    path: str
    has_logs: bool


def _ask(transport: Transport, written: str, then: str) -> tuple[str, str]:
    # Variables such as $SCRATCH are set only in a login shell, which is slow to start at many sites.
    login = any(isinstance(part, shell.Variable) and part.name != "HOME" for part in shell.path_parts(written))
    script = f'dir={shell.path(written)}\nprintf "%s\\n" "$dir"\n{then}'
    result = transport.run(script, login=True) if login else transport.run_short(script)
    path, _, rest = result.text.partition("\n")
    if result.status:
        cause = f"The folder {written} on {transport.address} can't be used: {result.tail()}"
        raise GpuyardError(cause, "Check the cluster's `dir`, your rights there, and your quota.")
    if not path.startswith("/") or set(path) & set(",:\\"):
        cause = f"On {transport.address}, {written} is `{path}`: not a full path that a container can mount."
        raise GpuyardError(cause, "Choose a `dir` that starts with / and has no comma, colon or backslash.")
    return posixpath.normpath(path), rest.strip()


def find(transport: Transport, written: str) -> Found:
    path, has_logs = _ask(transport, written, f'[ ! -d "$dir/{layout.LOGS}" ] || echo yes')
    return Found(path, bool(has_logs))


def make(transport: Transport, written: str) -> str:
    """With its folder of logs: a job whose log can't be opened fails without a word."""
    return _ask(transport, written, f'mkdir -p "$dir/{layout.LOGS}"')[0]
