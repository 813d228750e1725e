"""Reading YAML into plain values, keeping the line of every key."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from gpuyard.findings import Finding, KeyPath, Location, Origin
from gpuyard.spec import scalars
from gpuyard.spec.text_file import read_text, shown
from gpuyard.spec.yaml_nodes import YamlNode, parse


@dataclass(frozen=True)
class Document:
    data: object
    origin: Origin
    findings: list[Finding]


def read_yaml(path: Path, pulumi_reads: Callable[[KeyPath], bool] = lambda _: False) -> Document:
    """`pulumi_reads` says where to refuse the scalars that Pulumi would change."""
    root, findings = parse(read_text(path), shown(path))
    reader = _Reader(shown(path), pulumi_reads)
    data = reader.value(root, (), 1) if root else None
    return Document(data, Origin(reader.locations), [*findings, *reader.findings])


def merged(defaults: Any, own: Any) -> Any:
    """Mappings are merged, and other values replaced."""
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: merged(defaults.get(key), value) for key, value in own.items()}
    return defaults if own is None else own


def _is_a_setting(path: KeyPath, text: str) -> bool:
    """gpuyard reads the file itself, so a hyperparameter arrives as it is written."""
    return path[3:4] in (("sweep",), ("env",), ("args",)) and scalars.is_a_plain_setting(text, path[3] == "sweep")


class _Reader:
    def __init__(self, file: str, pulumi_reads: Callable[[KeyPath], bool]) -> None:
        self.file = file
        self.pulumi_reads = pulumi_reads
        self.location = cache(partial(Location, file))
        self.locations: dict[KeyPath, Location] = {(): self.location(1)}
        self.findings: list[Finding] = []

    def value(self, node: YamlNode, path: KeyPath, line: int) -> object:
        self.locations[path] = self.location(line)
        content = node.content
        if isinstance(content, dict):
            return {name: self.value(child, (*path, name), key_line) for name, (key_line, child) in content.items()}
        if isinstance(content, list):
            return [self.value(item, (*path, index), item.line) for index, item in enumerate(content)]
        if not node.is_plain:
            return content
        if scalars.changed_by_pulumi(content) and self.pulumi_reads(path) and not _is_a_setting(path, content):
            cause = f"Pulumi would read {content} as a number or a date, and change how it is written."
            fix = f'Quote it: "{content}".'
            self.findings.append(Finding("changed-scalar", "error", self.file, node.line, cause, fix))
        return scalars.plain_value(content)
