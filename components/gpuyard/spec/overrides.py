"""A job's keys as one run changes them, with `--set KEY=VALUE` or `--cluster`."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from gpuyard.findings import InputError, Location, Origin
from gpuyard.spec import scalars
from gpuyard.spec.yaml_nodes import YamlNode, parse

_TEXT = ("run", "setup", "teardown", "script")
_WITH_FREE_NAMES = ("env", "sweep", "directives", "waive")


@dataclass(frozen=True)
class Overrides:
    job: str
    values: Mapping[str, str]
    """These are as they were typed. An empty one removes its key."""
    clusters: Mapping[str, Any] = field(default_factory=dict)
    """The stack has these too, for this run."""

    def applied(self, data: Any, origin: Origin) -> tuple[Any, Origin]:
        data, places = deepcopy(data), origin.locations_below()
        for key, text in self.values.items():
            path, place = key.split(".", 1 if key.startswith(_WITH_FREE_NAMES) else -1), Location(f"--set {key}")
            _set(data, path, text, Origin({(): place}))
            places = {at: old for at, old in places.items() if list(at[: len(path)]) != path} | {tuple(path): place}
        return data, Origin({(): origin.location} | places)


def _set(job: dict[str, Any], path: list[str], text: str, origin: Origin) -> None:
    if path[0].isupper():
        raise InputError(origin.error("unknown-key", "A job has no such key.", f"Write --set env.{path[0]}=..."))
    if path[0] == "env" and path[1:] and _pin(job.get("sweep"), path[1], text):
        return
    holder = job
    for depth, key in enumerate(path[:-1], 1):
        holder[key] = holder.get(key) or {}
        if not isinstance(holder := holder[key], dict):
            whole = ".".join(path[:depth])
            cause = f"The job's `{whole}` is not a mapping, so it has no `{path[depth]}`."
            raise InputError(origin.error("invalid-value", cause, f"Give all of it, as in --set '{whole}=[...]'."))
    if path[0] == "env" and path[1:]:
        holder[path[-1]] = text
    elif not text:
        holder.pop(path[-1], None)
    elif text[0] in "[{" and path[0] not in _TEXT:
        holder[path[-1]] = _plain(parse(text, str(origin.location.file))[0])
    else:
        holder[path[-1]] = text if path[0] in (*_TEXT, "sweep") else scalars.plain_value(text)
    if path[0] == "sweep" and isinstance(job.get("sweep"), dict) and isinstance(job.get("env"), dict):
        job["env"] = {name: value for name, value in job["env"].items() if name not in job["sweep"]}


def _pin(sweep: Any, name: str, text: str) -> bool:
    """A variable that the job sweeps gets that one value."""
    holders = [sweep] if isinstance(sweep, dict) else sweep or []
    if is_swept := any(name in holder for holder in holders):
        for holder in holders:
            holder[name] = text
    return is_swept


def _plain(node: YamlNode | None) -> Any:
    assert node
    if isinstance(node.content, dict):
        return {name: _plain(child) for name, (_, child) in node.content.items()}
    if isinstance(node.content, list):
        return list(map(_plain, node.content))
    value = scalars.plain_value(node.content) if node.is_plain else node.content
    return str(value) if isinstance(value, str) else value
