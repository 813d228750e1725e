"""Writes a stack file, quoting every value that Pulumi would otherwise change."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from gpuyard.importer.draft import JobDraft
from gpuyard.spec.scalars import changed_by_pulumi, plain_value

_ORDER = """cluster image queue account nodes gpus cpus memory gpu_memory scratch time launch array mail directives
    modules secrets env mounts workdir script run args waive""".split()  # noqa: SIM905


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None
    if re.search("[\x85\u2028\u2029]", text):
        style = '"'
    elif "\n" in text:
        style = "|"
    elif type(plain_value(text)) is not str or changed_by_pulumi(text) or text in ("y", "Y", "n", "N"):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: yaml.SafeDumper, items: list[str]) -> yaml.SequenceNode:
    node = dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=len(repr(items)) < 90)
    for item in node.value:
        # YAML parsers disagree on these in an unquoted item between brackets.
        item.style = '"' if re.search(r"[:?]", item.value) else item.style
    return node


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def stack_text(clusters: Mapping[str, Any], drafts: Mapping[str, JobDraft]) -> str:
    jobs = {name: {key: job.keys[key] for key in sorted(job.keys, key=_ORDER.index)} for name, job in drafts.items()}
    config = {"gpuyard:clusters": dict(clusters), "gpuyard:jobs": jobs}
    return yaml.dump({"config": config}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
