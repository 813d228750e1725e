"""The keys and notes that are collected for a job while its script is read."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from gpuyard.backends.batch.cluster import BatchCluster
from gpuyard.findings import Finding, Severity
from gpuyard.spec.limits import Queue


@dataclass(frozen=True)
class Note:
    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: note: {self.text}"


class DiffersError(Exception):
    """Keys would not do what this line of the script does."""

    def __init__(self, line: int, why: str) -> None:
        self.line, self.why = line, why


@dataclass(frozen=True)
class Choices:
    """These are the command line's options, for what a script doesn't say."""

    site: str | None = None
    ssh: str | None = None
    account: str | None = None
    folder: str | None = None
    workdir: str | None = None
    image: str | None = None


@dataclass(frozen=True)
class Dialect:
    """How a scheduler reads a job script, and how it starts one."""

    read: Callable[[str, "JobDraft"], None]
    """This turns the script's directives into the draft's keys."""
    piece: re.Pattern[str]
    """Its groups are an escaped character, text in either kind of quotes, a bare character, and white space."""
    unquoted: Callable[[str, str], str]
    """This gives the value of text between quotes, from that text and the part of the word before it."""
    submit_variable: str
    kept_variables: str
    """This pattern matches the scheduler's variables that are the same, however a request is worded."""
    sign: str | None = None
    """A script without directives that holds this text is taken to be for this scheduler."""
    starts_at_home: bool = False
    has_loose_lines: bool = False
    """If true, directives may be indented or continued, and have a `#` within a word."""
    gpu_types_have_case: bool = False


@dataclass
class JobDraft:
    file: str
    dialect: Dialect
    site: BatchCluster
    """This is the site's profile or, without one, a default cluster of the script's kind."""
    name: str = ""
    keys: dict[str, Any] = field(default_factory=dict)
    cluster: dict[str, Any] = field(default_factory=dict)
    """The job needs these keys on its cluster."""
    lines: dict[str, int] = field(default_factory=dict)
    """This has the script's line number for each key. Nested keys are dotted."""
    directives: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)
    """These are the script's own, whatever is made of it."""
    differences: list[Note] = field(default_factory=list)
    """Each is a way in which keys would not do what the script does."""
    gpus: int = 0
    starts_in: str | None = None
    """A directive starts the script in this folder, which may be relative to where it was submitted."""
    as_script: dict[str, Any] = field(default_factory=dict)
    """These keys run the script as it is."""

    @property
    def nodes(self) -> int:
        return int(self.keys.get("nodes", 1))

    @property
    def queue(self) -> Queue:
        """A queue that the profile lacks has only the cluster's node size."""
        return self.site.queue_or_cluster(self.keys.get("queue"))

    def note(self, line: int, text: str) -> None:
        self.notes.append(Note(self.file, line, text))

    def fault(self, line: int, cause: str, fix: str, severity: Severity = "warning") -> None:
        self.faults.append(Finding("script", severity, self.file, line, cause, fix))

    def differs(self, line: int, why: str) -> None:
        self.differences.append(Note(self.file, line, why))

    def fall_back(self, line: int, why: str) -> None:
        """Makes it a job with `script`."""
        self.note(line, f"{why} So the job runs the script as it is, with `script`.")
        kept = {key: self.keys[key] for key in ("secrets", "cluster") if key in self.keys}
        self.keys, self.cluster = kept | self.as_script, {}

    def set(self, key: str, value: object, line: int) -> None:
        self.keys[key], self.lines[key] = value, line

    def put(self, key: str, name: str, value: object, line: int) -> None:
        self.keys.setdefault(key, {})[name] = value
        self.lines[f"{key}.{name}"] = line

    def add(self, key: str, value: str, line: int) -> None:
        if value not in self.keys.setdefault(key, []):
            self.keys[key].append(value)
            self.lines.setdefault(key, line)


def unused_name(wanted: str, taken: Collection[str], separator: str = "-") -> str:
    numbered = (f"{wanted}{separator}{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in numbered if name not in taken)
