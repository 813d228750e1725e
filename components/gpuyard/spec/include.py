"""`gpuyard:include`: files of clusters, registries, images and workloads that several stacks share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuyard.findings import Finding, InputError, KeyPath, Location, Origin, suggest
from gpuyard.spec import ceilings
from gpuyard.spec.text_file import from_folder, is_file, shown
from gpuyard.spec.yaml_file import merged, read_yaml

PREFIX = "gpuyard:"
SHARED_SECTIONS = ("clusters", "registries", "images", "data", "notebooks", "services", "jobs")
_INCLUDE = f"{PREFIX}include"
_INCLUDABLE = (*SHARED_SECTIONS, "include")


@dataclass
class Config:
    """The `gpuyard:` keys of a stack, laid over those of the files that it includes."""

    values: dict[str, Any] = field(default_factory=dict)
    locations: dict[KeyPath, Location] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def with_includes(values: Mapping[str, Any], origin: Origin, root: Path) -> Config:
    includes = _Includes(root)
    includes.add(dict(values), origin.locations_below(), ())
    return includes.config


class _Includes:
    def __init__(self, root: Path) -> None:
        self.root, self.config = root, Config()
        self.seen: set[Path] = set()
        self.values_read = 0
        self.is_too_large = False
        self.in_lists: dict[KeyPath, list[KeyPath]] = {}

    def add(self, values: dict[str, Any], locations: dict[KeyPath, Location], chain: tuple[Path, ...]) -> None:
        config, names = self.config, values.get(_INCLUDE) or []
        self.values_read += len(locations)
        for index, name in enumerate(names if isinstance(names, list) else [names]):
            try:
                if not self.is_too_large:
                    self.include(name, Origin(locations, (_INCLUDE, index)), chain)
            except InputError as error:
                config.findings += error.findings
        # `pulumi config set` rewrites an empty section as "".
        config.values = merged(config.values, {key: value for key, value in values.items() if value != ""})
        # A list is replaced whole, and the lines of its items go with it.
        for path in locations:
            for stale in self.in_lists.pop(path, ()):
                del config.locations[stale]
        for path in locations:
            if outer_list := _list_around(path):
                self.in_lists.setdefault(outer_list, []).append(path)
        config.locations |= locations

    def include(self, name: object, origin: Origin, chain: tuple[Path, ...]) -> None:
        path = from_folder(self.root, name) if isinstance(name, str) else None
        if not (path and is_file(path)):
            fix = "List files. Their paths start from the project's folder, where Pulumi.yaml is."
            raise InputError(origin.error("missing-file", f"There is no file `{name}` to include.", fix))
        path = path.resolve()
        if path in chain or len(chain) >= ceilings.INCLUDE_DEPTH:
            steps = " -> ".join(map(shown, (*chain, path)))
            cause = f"Includes loop, or go over {ceilings.INCLUDE_DEPTH} deep: {steps}."
            raise InputError(origin.error("invalid-value", cause, "Remove one of them."))
        if path in self.seen:
            return
        self.seen.add(path)
        self.config.files.append(path)
        values, locations = _read(path, self.config.findings)
        too_many = len(self.seen) > ceilings.INCLUDED_FILES
        if too_many or self.values_read + len(locations) > ceilings.VALUES:
            self.is_too_large = True
            most = f"{ceilings.INCLUDED_FILES:,} included files" if too_many else f"{ceilings.VALUES:,} values"
            raise InputError(origin.error("too-large", f"With `{name}`, the stack passes {most}.", "Split the stack."))
        self.add(values, locations, (*chain, path))


def _list_around(path: KeyPath) -> KeyPath | None:
    return next((path[:depth] for depth, key in enumerate(path) if isinstance(key, int)), None)


def _read(path: Path, findings: list[Finding]) -> tuple[dict[str, Any], dict[KeyPath, Location]]:
    """An included file can look like a stack file, or leave out `config:` and the prefix."""
    document = read_yaml(path)
    findings += document.findings
    data, origin = document.data or {}, document.origin
    if isinstance(data, dict) and "config" in data:
        for key in data:
            if key.removeprefix(PREFIX) in _INCLUDABLE:
                fix = "Put it below `config:`, indented."
                findings.append(origin.at(key).error("unknown-key", f"`{key}` is misplaced.", fix))
        data, origin = data["config"] or {}, origin.at("config")
    if not isinstance(data, dict):
        raise InputError(origin.error("invalid-value", "The file should be a mapping.", "Start it with `jobs:`."))
    values = {}
    for key, value in data.items():
        name = key.removeprefix(PREFIX)
        if PREFIX + name in values:
            cause = f"The file has both `{name}` and `{PREFIX}{name}`."
            findings.append(origin.at(key).error("duplicate-key", cause, "Keep one of the two."))
        elif name in _INCLUDABLE:
            values[PREFIX + name] = value
        else:
            own = name in ("secrets", "owner", "default_cluster", "renamed_from")
            fix = "Move it to each stack's own file." if own else suggest(name, _INCLUDABLE)
            findings.append(origin.at(key).error("unknown-key", f"An included file can't have `{key}`.", fix))
    places = origin.locations_below().items()
    return values, {(PREFIX + str(keys[0]).removeprefix(PREFIX), *keys[1:]): place for keys, place in places if keys}
