"""YAML text as nodes. An alias is counted and not copied, so a file that is too large is refused before it grows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from gpuyard.findings import Finding, InputError
from gpuyard.spec import ceilings

# Only its events are used: libyaml's parser keeps its own stack, while its composer recurses until it crashes.
_FAST_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_TO_PARSE_AGAIN = 1_000_000
_MERGE_TAG = "tag:yaml.org,2002:merge"
Entries = dict[str, tuple[int, "YamlNode"]]
"""Maps each key of a mapping to its line and its value."""


@dataclass(slots=True)
class YamlNode:
    line: int
    content: "str | list[YamlNode] | Entries"
    is_plain: bool = False
    is_merge_key: bool = False
    values: int = 1
    characters: int = 0
    levels: int = 0


def parse(text: str, file: str) -> tuple[YamlNode | None, list[Finding]]:
    """Returns the root node, and a finding for each key that was set twice."""
    if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line, fix = text.count("\n", 0, control.start()) + 1, "Remove the character, and save the file as UTF-8."
        raise InputError(_invalid(file, line, "it holds a control character", fix))
    try:
        return _Composer(file, yaml.parse(text, _FAST_PARSER)).document()
    except (yaml.MarkedYAMLError, ValueError, OverflowError) as error:
        failure = error
    # PyYAML's own parser is ten times slower, and names the character at fault.
    if len(text) <= _MOST_TO_PARSE_AGAIN:
        try:
            return _Composer(file, yaml.parse(text, yaml.SafeLoader)).document()
        except yaml.MarkedYAMLError as error:
            failure = error
        except (ValueError, OverflowError):
            pass
    raise InputError(_syntax_finding(failure, file))


def _syntax_finding(error: Exception, file: str) -> Finding:
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return _invalid(file, 1, "an escape or a tag stands for no character", "Check each `\\` and `!`.")
    line, cause = error.problem_mark.line + 1, str(error.problem)
    if error.context and error.context_mark:
        cause += f" ({error.context}, from line {error.context_mark.line + 1})"
    if "'\\t'" in cause:
        return _invalid(file, line, "it has a tab where only spaces may stand", "Replace the tab with spaces.")
    return _invalid(file, line, cause)


def _invalid(file: str, line: int, cause: str, fix: str = "") -> Finding:
    fix = fix or "Check the indentation, and quote a value that holds `: ` or starts with a symbol."
    return Finding("syntax", "error", file, line, f"This is not valid YAML: {cause}.", fix)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


@dataclass
class _Composer:
    file: str
    events: Iterator[yaml.Event]
    findings: list[Finding] = field(default_factory=list)
    anchors: dict[str, YamlNode | int] = field(default_factory=dict)
    """Until its value has ended, an anchor has only its line."""
    values: int = 0
    characters: int = 0

    def refusal(self, line: int, cause: str, fix: str, rule: str = "syntax") -> InputError:
        return InputError(Finding(rule, "error", self.file, line, cause, fix))

    def document(self) -> tuple[YamlNode | None, list[Finding]]:
        root = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                if root:
                    raise InputError(_invalid(self.file, _line(event), "a second document starts", "Remove the `---`."))
                root = self.node(next(self.events), 0)
        return root, self.findings

    def node(self, event: yaml.Event, depth: int, is_key: bool = False) -> YamlNode:
        assert isinstance(event, yaml.NodeEvent)
        line, anchor = _line(event), event.anchor
        if isinstance(event, yaml.AliasEvent):
            return self.counted(self.aliased(str(anchor), line), line, depth)
        if anchor in self.anchors:
            first = first if isinstance(first := self.anchors[anchor], int) else first.line
            raise InputError(_invalid(self.file, line, f"`&{anchor}` is on line {first} already", "Rename one."))
        if anchor:
            self.anchors[anchor] = line
        if isinstance(event, yaml.ScalarEvent):
            merges = event.tag == _MERGE_TAG or (event.value == "<<" and event.implicit[0])
            node = YamlNode(line, event.value, not event.style, merges, characters=len(event.value))
            self.values -= is_key
            self.counted(node, line, depth)
        else:
            node = self.counted(YamlNode(line, []), line, depth)
            self.fill(node, isinstance(event, yaml.MappingStartEvent), depth)
        if anchor:
            self.anchors[anchor] = node
        return node

    def aliased(self, anchor: str, line: int) -> YamlNode:
        if anchor not in self.anchors:
            fix = f"Put `&{anchor}` on a value above it, or quote a value that starts with `*`."
            raise InputError(_invalid(self.file, line, f"found undefined alias '{anchor}'", fix))
        if isinstance(node := self.anchors[anchor], int):
            raise self.refusal(line, f"The alias `*{anchor}` is inside its own value.", "Remove it.")
        return node

    def counted(self, node: YamlNode, line: int, depth: int) -> YamlNode:
        """Adds the node to the file's totals, and refuses the file once it is too deep or too large."""
        self.values += node.values
        self.characters += node.characters
        if depth + node.levels > ceilings.NESTING:
            cause = f"This is nested over {ceilings.NESTING} levels deep."
            raise self.refusal(line, cause, "Check the brackets, the indentation and the aliases.", "too-large")
        if self.values > ceilings.VALUES or self.characters > ceilings.TEXT:
            most = f"{ceilings.VALUES:,} values" if self.values > ceilings.VALUES else f"{ceilings.TEXT:,} characters"
            cause = f"With its aliases written out, the file passes {most} here."
            raise self.refusal(line, cause, "Look for aliases of aliases, or split the stack.", "too-large")
        return node

    def fill(self, node: YamlNode, is_mapping: bool, depth: int) -> None:
        if is_mapping:
            node.content = self.entries(depth)
            node.characters = sum(map(len, node.content))
            children = [child for _, child in node.content.values()]
        else:
            node.content = children = [self.node(event, depth + 1) for event in self.until_the_end()]
        for child in children:
            node.values += child.values
            node.characters += child.characters
            node.levels = max(node.levels, child.levels + 1)

    def until_the_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def entries(self, depth: int) -> Entries:
        """Reads a mapping's entries, including those that `<<` merges in."""
        own: Entries = {}
        sources: list[Entries] = []
        for event in self.until_the_end():
            key = self.node(event, depth + 1, is_key=True)
            if not isinstance(key.content, str):
                raise self.refusal(key.line, "A key must be plain text.", "Quote a value that starts with `{` or `[`.")
            value = self.node(next(self.events), depth + 1)
            if key.is_merge_key:
                for source in value.content if isinstance(value.content, list) else [value]:
                    if not isinstance(source.content, dict):
                        raise self.refusal(source.line, "`<<` merges only mappings.", "Write `<<: *name`.")
                    sources.append(source.content)
            elif key.content in own:
                cause = f"`{key.content}` is already set on line {own[key.content][0]}."
                self.findings.append(
                    Finding("duplicate-key", "error", self.file, key.line, cause, "Keep one of the two.")
                )
            else:
                own[key.content] = (key.line, value)
        return {name: entry for entries in (*reversed(sources), own) for name, entry in entries.items()}
