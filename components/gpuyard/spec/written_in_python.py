"""What a Python program declares, as plain data. `up` leaves a record of it, which the `gpuyard` commands read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gpuyard.findings import Finding, GpuyardError, InputError, KeyPath, Location, Origin
from gpuyard.spec.project import RECORDS, StackFile
from gpuyard.spec.text_file import is_file, read_text, shown

_FORMAT = 1


@dataclass(frozen=True)
class Call:
    """One `gpuyard.Job(...)` or its like. It holds no secret's value."""

    section: str
    name: str
    keys: Mapping[str, Any]
    file: str
    line: int
    key_lines: Mapping[str, int]

    @property
    def origin(self) -> Origin:
        lines: dict[KeyPath, int] = {(): self.line, **{(key,): line for key, line in self.key_lines.items()}}
        return Origin({path: Location(self.file, line) for path, line in lines.items()})


def record_path(stack: StackFile) -> Path:
    return stack.root / RECORDS / f"{stack.name}.json"


def write_record(stack: StackFile, calls: Sequence[Call]) -> None:
    path = record_path(stack)
    try:
        if not calls:
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
        draft = path.with_suffix(".new")
        draft.write_text(json.dumps({"format": _FORMAT, "calls": list(map(asdict, calls))}, indent=1))
        draft.replace(path)
    except OSError as error:
        cause = f"{shown(path)} can't be written, so the `gpuyard` commands won't know this program: {error.strerror}."
        raise GpuyardError(cause, "Check your rights to the project's folder.") from None


def read_record(stack: StackFile) -> list[Call]:
    if not is_file(path := record_path(stack)):
        return []
    try:
        record = json.loads(read_text(path, as_it_is=True))
        if record["format"] == _FORMAT:
            return [Call(**call) for call in record["calls"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    cause = "This record of the program is damaged, or from another version of gpuyard."
    raise InputError(Finding("file", "error", shown(path), None, cause, "Run `pulumi up`, which writes it again."))
