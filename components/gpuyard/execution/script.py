"""Putting a script together: first the user's part, then static pieces of our own shell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuyard import shell
from gpuyard.plan.short_hash import short_hash

if TYPE_CHECKING:
    from gpuyard.plan.model import AnyWorkload

MARK = "# ---- The rest is gpuyard's own part. ----"
OPENING_LINE = re.compile(rb"(?m)^gpuyard: run \S+@\S+ .*\| image: .*\n")
"""shell/announce.sh prints this."""
_PACKAGE = Path(__file__).parents[1]
# These findings are about files on the cluster, functions that traps call, and values that a script doesn't need.
_SHELLCHECK = "# shellcheck disable=SC1090,SC1091,SC2016,SC2034,SC2119,SC2120,SC2317,SC2329"
_TITLES = {
    "run": "This is the command.",
    "job_script": "This is the script.",
    "environment": "This comes right before it.",
    "setup": "This runs first, outside any container.",
    "teardown": "This runs last, outside any container.",
}
_checksum = cache(short_hash)

Values = Mapping[str, str | int | Sequence[str] | None]


@dataclass(frozen=True)
class Script:
    users_part: str
    """It ends with the marked line."""
    pieces: str
    """These name our part, as `pieces_of` gives them."""

    @property
    def text(self) -> str:
        return self.users_part + own_part(self.pieces)

    def reference(self) -> str:
        """Our part is the same in many scripts, so Pulumi's state has only its checksum and its pieces."""
        return f"{_checksum(own_part(self.pieces))} {self.pieces}"


def own_part_at(reference: str) -> str:
    return own_part(reference.partition(" ")[2])


def as_found(text: str, reference: str) -> tuple[str, str]:
    """The user's part and the reference for a script on a cluster. Lines added to our part show in the first."""
    users_part, mark, found = text.rpartition(f"\n{MARK}\n")
    if not (mark and reference):
        return text, reference
    checksum, _, pieces = reference.partition(" ")
    if _checksum(found) == checksum:
        return users_part + mark, reference
    expected = set(own_part(pieces).splitlines())
    added = "".join(f"{line}\n" for line in found.splitlines() if line not in expected)
    return users_part + mark + added, f"{_checksum(found)} {pieces}"


def script(header: Iterable[str], texts: Mapping[str, str | None], settings: Iterable[str], pieces: str) -> Script:
    """`texts` are the user's shell, by the names in `_TITLES`."""
    blocks = (f"# {_TITLES[name]}\n{shell.read_into(text, f'gpuyard_{name}')}" for name, text in texts.items() if text)
    head, values = [*header, _SHELLCHECK], ["# These are its other settings.", *settings]
    return Script("\n\n".join(["\n".join(head), *blocks, "\n".join(values), f"{MARK}\n"]), pieces)


def pieces_of(names: Iterable[str], *owners: type) -> str:
    """Names the pieces, and after a colon the owners' folders in which to look for them besides the shared one."""
    folders = (owner.__module__.split(".")[1:-1] for owner in owners)
    return f"{' '.join(names)}: {' '.join(map('/'.join, folders))}"


@cache
def own_part(pieces: str) -> str:
    """Joins the files shell/NAME.sh that exist, for each name in turn."""
    names, _, folders = pieces.partition(":")
    files = (_PACKAGE / top / f"shell/{name}.sh" for name in names.split() for top in ("execution", *folders.split()))
    return "".join(f"\n{shell_text(file)}" for file in files if file.is_file())


@cache
def shell_text(file: Path) -> str:
    return re.sub(r"\A# shellcheck shell=\w+\n+", "", file.read_text())


def assignments(values: Values) -> str:
    """One line that sets `gpuyard_NAME` for each. The shell takes a missing one for false, so those are left out."""
    words = (
        f"gpuyard_{name}={shell.quote(str(value)) if isinstance(value, str | int) else f'({shell.join(value)})'}"
        for name, value in values.items()
        if value is not None and value is not False and value != ""
    )
    return " ".join(words)


def function(name: str, lines: Iterable[str]) -> str:
    first, *others = list(lines) or [":"]
    body = "".join(f"\n    {line}" for line in (first, *others)) + "\n" if others else f" {first}; "
    return f"gpuyard_{name}() {{{body}}}"


def request_values(workload: "AnyWorkload", nodes: int) -> Values:
    """The shared shell reads these on every kind of cluster."""
    return {"job": workload.name, "image": workload.spec.image or "none", "nodes": nodes, "gpus": workload.request.gpus}


def call(piece: str, *words: str) -> str:
    """A command that brings the shared piece which defines it. The words are shell, and so are quoted already."""
    return f"{{{own_part(piece)}{' '.join(words)}\n}}"
