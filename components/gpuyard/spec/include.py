"""`gpuyard:include`: files of clusters, registries, images and workloads that several stacks share."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuyard.findings import Finding, InputError, KeyPath, Location, Origin, suggest
from gpuyard.spec.text_file import shown
from gpuyard.spec.yaml_file import merged, read_yaml

PREFIX = "gpuyard:"
SHARED_SECTIONS = ("clusters", "registries", "images", "notebooks", "services", "jobs")
_INCLUDE = f"{PREFIX}include"
_DEEPEST = 20


@dataclass
class Config:
    """The `gpuyard:` keys of a stack, laid over those of the files that it includes."""

    values: dict[str, Any] = field(default_factory=dict)
    locations: dict[KeyPath, Location] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def with_includes(values: Mapping[str, Any], origin: Origin, root: Path) -> Config:
    config = Config()
    _add(config, dict(values), _below(origin), root, ())
    return config


def _below(origin: Origin) -> dict[KeyPath, Location]:
    depth = len(origin.path)
    return {path[depth:]: place for path, place in origin.locations.items() if path[:depth] == origin.path}


def _add(
    config: Config, values: dict[str, Any], locations: dict[KeyPath, Location], root: Path, chain: tuple[Path, ...]
) -> None:
    names = values.get(_INCLUDE) or []
    for index, name in enumerate(names if isinstance(names, list) else [names]):
        origin = Origin(locations, (_INCLUDE, index))
        path = Path(os.path.realpath(root / os.path.expanduser(str(name))))  # noqa: PTH111 - an unknown ~user raises
        try:
            if not isinstance(name, str) or not path.is_file():
                fix = "List files. Their paths start from the project's folder, where Pulumi.yaml is."
                raise InputError(origin.error("missing-file", f"There is no file `{name}` to include.", fix))
            if path in chain or len(chain) >= _DEEPEST:
                cause = f"Includes loop, or go over {_DEEPEST} deep: {' -> '.join(map(shown, (*chain, path)))}."
                raise InputError(origin.error("invalid-value", cause, "Remove one of them."))
            if path not in config.files:
                config.files.append(path)
                _add(config, *_read(path, config.findings), root, (*chain, path))
        except InputError as error:
            config.findings += error.findings
    # `pulumi config set` rewrites an empty section as "".
    config.values = merged(config.values, {key: value for key, value in values.items() if value != ""})
    # A list is replaced whole, and the lines of its items go with it.
    kept = {path: place for path, place in config.locations.items() if _holder(path) not in locations}
    config.locations = kept | locations


def _holder(path: KeyPath) -> KeyPath | None:
    """The list that this is in."""
    return next((path[:depth] for depth, key in enumerate(path) if isinstance(key, int)), None)


def _read(path: Path, findings: list[Finding]) -> tuple[dict[str, Any], dict[KeyPath, Location]]:
    """Such a file can look like a stack file, or leave out `config:` and the prefix."""
    document = read_yaml(path)
    findings += document.findings
    data, origin = document.data or {}, document.origin
    if isinstance(data, dict) and "config" in data:
        for key in data:
            if key.removeprefix(PREFIX) in (*SHARED_SECTIONS, "include"):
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
        elif name in (*SHARED_SECTIONS, "include"):
            values[PREFIX + name] = value
        else:
            own = name in ("secrets", "owner")
            fix = "Move it to each stack's own file." if own else suggest(name, (*SHARED_SECTIONS, "include"))
            findings.append(origin.at(key).error("unknown-key", f"An included file can't have `{key}`.", fix))
    places = _below(origin).items()
    return values, {(PREFIX + str(keys[0]).removeprefix(PREFIX), *keys[1:]): place for keys, place in places if keys}
