"""A draft of a profile holds what was learnt, what was only guessed, and what is still unknown."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import yaml

from gpuyard.discovery.answers import Answers
from gpuyard.sites.gpu_tables import version
from gpuyard.spec.scalars import changed_by_pulumi

NVIDIA = "nvidia.com/gpu"
_WIDTH = 80
_PLATFORMS = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass
class ProfileDraft:
    values: dict[str, Any] = field(default_factory=dict)
    guesses: dict[str, str] = field(default_factory=dict)
    """This has the reason for each guess, by dotted key."""
    unknown: dict[str, str] = field(default_factory=dict)
    """This says why each key is missing, or where to find its value."""
    notes: dict[str, str] = field(default_factory=dict)
    """Each of these comments is written above its key, which may be `queues.NAME`."""

    def learn(self, **values: object) -> None:
        self.values |= non_empty(values)

    def guess(self, key: str, value: object, reason: str) -> None:
        self.values[key], self.guesses[key] = value, reason

    def learn_platform(self, machines: Iterable[str]) -> None:
        """`machines` are as uname or Kubernetes names them."""
        found = sorted({_PLATFORMS.get(machine, machine) for machine in machines if machine})
        if found[1:]:
            self.unknown["platform"] = f"The nodes are of several kinds: {', '.join(found)}."
        elif found and found != ["amd64"]:
            self.learn(platform=f"linux/{found[0]}")

    def learn_driver(self, drivers: Sequence[str], why_unknown: str) -> None:
        """Takes the oldest of the machines' drivers, unless one of them is empty, which means unknown."""
        if drivers and all(drivers):
            self.learn(driver=min(drivers, key=version))
        elif drivers:
            self.unknown["driver"] = why_unknown

    def text(self) -> str:
        lines = []
        for key, value in self.values.items():
            lines += _comment(self.notes.get(key, ""))
            if key == "queues":
                lines.append("queues:")
                for name, queue in value.items():
                    lines += [*_comment(self.notes.get(f"queues.{name}", ""), "  # "), *_entry(name, queue, "  ")]
            else:
                lines += _entry(key, value)
        if self.guesses:
            lines += ["", "# Guessed, so breaking one only warns. Remove each that you have checked.", "unconfirmed:"]
            for key, reason in self.guesses.items():
                lines += [*_comment(reason, "  # "), f"  - {_dump([key], True)[1:-1]}"]
        if self.unknown:
            lines += ["", "# Not learnt. The profile works without these; add those that you know."]
            for key, why in self.unknown.items():
                lines += _comment(f"{key}: {why}", "#   ", "#     ")
        return "\n".join([*lines, ""])


def non_empty(values: Mapping[str, object]) -> dict[str, Any]:
    """Zero and false are facts, so they stay."""
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def _comment(text: str, start: str = "# ", later: str = "") -> list[str]:
    shown = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.wrap(shown, _WIDTH, initial_indent=start, subsequent_indent=later or start, break_on_hyphens=False)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text_node(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if changed_by_pulumi(text) else None)


_Dumper.add_representer(str, _text_node)


def _dump(data: object, flow: bool | None) -> str:
    return yaml.dump(data, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, width=1000).strip()


def _entry(key: str, value: object, indent: str = "") -> list[str]:
    """A list or a mapping goes on one line if it fits."""
    line = indent + _dump({key: value}, True)[1:-1]
    if len(line) <= _WIDTH and isinstance(value, dict | list):
        return [line]
    if isinstance(value, dict):
        below = (line for inner in value.items() for line in _entry(*inner, indent + "  "))
        return [f"{indent}{_dump([key], True)[1:-1]}:", *below]
    return [indent + line for line in _dump({key: value}, False).splitlines()]


@dataclass(frozen=True)
class Survey:
    """The questions to put to a machine, and the reader of its answers."""

    sign: str
    """This script prints something only on a machine that the questions apply to."""
    questions: Mapping[str, str]
    read: Callable[[Answers, ProfileDraft], None]


def new_draft(kind: str, place: str) -> ProfileDraft:
    source = f"gpuyard discover, on {date.today()}"
    return ProfileDraft({"description": f"The {kind} cluster at {place}", "sources": [source], "kind": kind})
