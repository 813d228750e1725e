"""Expanding a cluster's `dir` to a full path, on the cluster."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from gpuyard import shell
from gpuyard.execution import layout
from gpuyard.findings import GpuyardError
from gpuyard.plan.short_hash import short_hash
from gpuyard.remote.transport import Transport
from gpuyard.storage.claim import CLAIMS


@dataclass(frozen=True)
class Found:
    path: str
    has_logs: bool


def needs_login_shell(path: str, *known: str) -> bool:
    """Variables such as $SCRATCH are set only in a login shell, which is slow to start at many sites."""
    return any(
        isinstance(part, shell.Variable) and part.name not in ("HOME", *known) for part in shell.path_parts(path)
    )


def _expand(transport: Transport, written: str, then: str) -> tuple[str, str]:
    script = f'dir={shell.path(written)}\nprintf "%s\\n" "$dir"\n{then}'
    result = transport.run(script, login=True) if needs_login_shell(written) else transport.run_short(script)
    path, _, rest = result.text.partition("\n")
    if result.status:
        cause = f"The folder {written} on {transport.address} can't be used: {result.tail()}"
        raise GpuyardError(cause, "Check the cluster's `dir`, your rights there, and your quota.")
    if not path.startswith("/") or set(path) & set(",:\\"):
        cause = f"On {transport.address}, {written} is `{path}`: not a full path that a container can mount."
        raise GpuyardError(cause, "Choose a `dir` that starts with / and has no comma, colon or backslash.")
    return posixpath.normpath(path), rest.strip()


def _chosen(transport: Transport, written: str, roomier: str, stack: str) -> str:
    """A stack that an earlier release put in the home folder stays there."""
    claim = shell.path(f"{written}/{CLAIMS}/{short_hash(stack)}")
    return roomier if roomier and transport.run_short(f"[ -e {claim} ]").status else written


def find(transport: Transport, written: str, roomier: str = "", stack: str = "") -> Found:
    written = _chosen(transport, written, roomier, stack)
    path, has_logs = _expand(transport, written, f'[ ! -d "$dir/{layout.LOGS}" ] || echo yes')
    return Found(path, bool(has_logs))


def make(transport: Transport, written: str, roomier: str = "", stack: str = "") -> str:
    """Also makes the folder of logs, since a job whose log can't be opened fails silently."""
    return _expand(transport, _chosen(transport, written, roomier, stack), f'mkdir -p "$dir/{layout.LOGS}"')[0]


def expand(transport: Transport, written: str, known: Mapping[str, str]) -> str:
    """Expands one of a job's paths, as far as a login node can. `known` has the variables of its run."""
    values = "".join(f"{name}={shell.quote(value)}\n" for name, value in known.items())
    script = f"{values}printf %s {shell.path(written)}"
    result = transport.run(script, login=True) if needs_login_shell(written, *known) else transport.run_short(script)
    if result.status:
        cause = f"Only a run of the job knows where {written} is: {result.tail(1)}"
        raise GpuyardError(cause, "Wait until one has started.")
    return posixpath.normpath(result.text)
