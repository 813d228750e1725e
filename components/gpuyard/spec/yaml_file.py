"""Reading YAML into plain values, keeping the line of every key."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpuyard.findings import Finding, InputError, KeyPath, Location, Origin
from gpuyard.spec import scalars
from gpuyard.spec.text_file import read_text, shown

MOST_VALUES = 1_000_000
DEEPEST_NESTING = 40


@dataclass(frozen=True)
class Document:
    data: object
    origin: Origin
    findings: list[Finding]


def read_yaml(path: Path, pulumi_reads: Callable[[KeyPath], bool] = lambda _: False) -> Document:
    """`pulumi_reads` says where to refuse the scalars that Pulumi would change."""
    text = read_text(path)
    reader = _Reader(shown(path), pulumi_reads)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(_syntax_finding(error, reader.file, text)) from None
    data = reader.value(root, ()) if root else None
    return Document(data, Origin(reader.locations), reader.findings)


def merged(defaults: Any, own: Any) -> Any:
    """Mappings are merged, and other values replaced."""
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: merged(defaults.get(key), value) for key, value in own.items()}
    return defaults if own is None else own


def _syntax_finding(error: Exception, file: str, text: str) -> Finding:
    line, cause = 1, "it is nested too deeply"
    fix = "Check the indentation, and quote a value that holds `: ` or starts with a symbol."
    if isinstance(error, yaml.reader.ReaderError):
        line, cause = text.count("\n", 0, error.position) + 1, "it holds a control character"
        fix = "Remove the character, and save the file as UTF-8."
    elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line, cause = error.problem_mark.line + 1, str(error.problem)
        if error.context and error.context_mark:
            cause += f" ({error.context}, from line {error.context_mark.line + 1})"
        if "'\\t'" in cause:
            cause, fix = "it has a tab where only spaces may stand", "Replace the tab with spaces."
    return Finding("syntax", "error", file, line, f"This is not valid YAML: {cause}.", fix)


class _Reader:
    def __init__(self, file: str, pulumi_reads: Callable[[KeyPath], bool]) -> None:
        self.file = file
        self.pulumi_reads = pulumi_reads
        self.locations: dict[KeyPath, Location] = {(): Location(file, 1)}
        self.findings: list[Finding] = []
        self.values_read = 0

    def error(self, node: yaml.Node, rule: str, message: str, fix: str) -> Finding:
        return Finding(rule, "error", self.file, node.start_mark.line + 1, message, fix)

    def count(self, node: yaml.Node, depth: int) -> None:
        self.values_read += 1
        if self.values_read > MOST_VALUES or depth > DEEPEST_NESTING:
            cause = f"The file expands to over {MOST_VALUES:,} values or {DEEPEST_NESTING} levels."
            raise InputError(self.error(node, "syntax", cause, "Look for an alias that holds itself."))

    def value(self, node: yaml.Node, path: KeyPath) -> object:
        self.count(node, len(path))
        if isinstance(node, yaml.MappingNode):
            entries = self.entries(node, len(path))
            return {name: self.child(key, value, (*path, name)) for name, (key, value) in entries.items()}
        if isinstance(node, yaml.SequenceNode):
            return [self.child(item, item, (*path, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if node.style:
            return node.value
        if self.pulumi_reads(path) and scalars.changed_by_pulumi(node.value):
            cause = f"Pulumi would read {node.value} as a number or a date, and change how it is written."
            self.findings.append(self.error(node, "changed-scalar", cause, f'Quote it: "{node.value}".'))
        return scalars.plain_value(node.value)

    def child(self, key: yaml.Node, value: yaml.Node, path: KeyPath) -> object:
        self.locations[path] = Location(self.file, key.start_mark.line + 1)
        return self.value(value, path)

    def entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys, with those that `<<` merges in."""
        self.count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise InputError(self.error(node, "syntax", "`<<` merges only mappings.", "Write `<<: *name`."))
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                fix = "Quote a value that starts with `{` or `[`."
                raise InputError(self.error(key, "syntax", "A key must be plain text.", fix))
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.entries(source, depth + 1) | merged
            elif key.value in own:
                cause = f"`{key.value}` is already set on line {own[key.value][0].start_mark.line + 1}."
                self.findings.append(self.error(key, "duplicate-key", cause, "Keep one of the two."))
            else:
                own[key.value] = (key, value)
        return merged | own
