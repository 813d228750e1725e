"""A job on its way from a script to a stack file."""

from dataclasses import dataclass, field
from typing import Any

from gpuyard.importer.words import Word
from gpuyard.spec.cluster import Cluster

STAND_IN = "STAND-IN"


@dataclass(frozen=True)
class Note:
    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: note: {self.text}"


@dataclass(frozen=True)
class Choices:
    """What the user says that no script does."""

    site: str | None = None
    ssh: str | None = None
    account: str | None = None
    folder: str | None = None
    workdir: str | None = None
    image: str | None = None


@dataclass
class Draft:
    file: str
    site: Cluster
    """The profile, or a bare cluster of the script's kind."""
    name: str = ""
    keys: dict[str, Any] = field(default_factory=dict)
    cluster: dict[str, Any] = field(default_factory=dict)
    """The cluster's keys that it needs."""
    lines: dict[str, int] = field(default_factory=dict)
    """The script's line for each key, dotted if it is below another."""
    notes: list[Note] = field(default_factory=list)
    tasks_per_node: int = 1
    gpus: int = 0
    starts_in: Word | None = None
    """Where a directive starts the script, maybe relative to where it was submitted."""
    first_in_setup: list[str] = field(default_factory=list)
    variables: list[tuple[int, str, Word]] = field(default_factory=list)
    """Those that directives set."""

    @property
    def no_image(self) -> str:
        """What stands in for an image that isn't known."""
        return f"localhost/image:{STAND_IN}" if self.site.has_podman_hpc else f"/{STAND_IN}/image.sif"

    def note(self, line: int, text: str) -> None:
        self.notes.append(Note(self.file, line, text))

    def set(self, key: str, value: object, line: int) -> None:
        self.keys[key], self.lines[key] = value, line

    def put(self, key: str, name: str, value: object, line: int) -> None:
        self.keys.setdefault(key, {})[name] = value
        self.lines[f"{key}.{name}"] = line

    def add(self, key: str, value: str, line: int) -> None:
        if value not in self.keys.setdefault(key, []):
            self.keys[key].append(value)
            self.lines.setdefault(key, line)
