"""From a call in the user's program to plain data, with the line of each argument."""

import ast
import inspect
import json
import linecache
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pulumi

from gpuyard.findings import Finding, InputError, Origin
from gpuyard.spec.text_file import shown
from gpuyard.spec.written_in_python import Call

_PYTHON_WORDS = {"from_": "from", "class_": "class"}


def call_here(section: str, name: str) -> Call:
    """Returns the user's call that led here from outside this package, without its keys."""
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    assert frame
    file, span = frame.f_code.co_filename, inspect.getframeinfo(frame, 0).positions
    lines = _keyword_lines(file).get((span.end_lineno, span.end_col_offset), {}) if span else {}
    return Call(section, name, {}, shown(Path(file)), frame.f_lineno, lines)


@cache
def _keyword_lines(file: str) -> dict[tuple[int | None, int | None], dict[str, int]]:
    """Maps the position where each call in the file ends to the lines of its keyword arguments."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return {}
    return {
        (node.end_lineno, node.end_col_offset): {
            _PYTHON_WORDS.get(keyword.arg, keyword.arg): keyword.lineno for keyword in node.keywords if keyword.arg
        }
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    }


def with_keys(call: Call, keys: Mapping[str, object], subject: str, root: Path) -> Call:
    """Adds the keys as the plain data of a stack file. They are copied, so the caller may go on to change its own."""
    written = {_PYTHON_WORDS.get(key, key): value for key, value in keys.items() if value is not None}
    plain = {key: _plain(value, call.origin.at(key), f"{subject}, `{key}`", root) for key, value in written.items()}
    return replace(call, keys=plain)


def _plain(value: object, origin: Origin, subject: str, root: Path) -> object:
    if (isinstance(value, str) and "Calling __str__ on an Output" in value) or isinstance(value, pulumi.Output):
        cause = f"{subject}: the rules are applied before any Output is known, so this can't hold one."
        fix = 'Give a plain value. To hand an Output to a workload as a variable, write secrets={"NAME": output}.'
        raise InputError(origin.error("invalid-value", cause, fix))
    if value is None or isinstance(value, str | int | float):
        return json.loads(json.dumps(value))
    if isinstance(value, os.PathLike):
        # This machine's paths stay out of the state.
        path = Path(value).resolve() if Path(value).is_absolute() else None
        return str(path.relative_to(root)) if path and path.is_relative_to(root) else os.fspath(value)
    if isinstance(value, Mapping):
        words = _PYTHON_WORDS if origin.path == ("ingress",) else {}
        return {words.get(key, str(key)): _plain(item, origin.at(key), subject, root) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [_plain(item, origin, subject, root) for item in value]
    cause = f"{subject}: a `{type(value).__name__}` can't be a value."
    raise InputError(origin.error("invalid-value", cause, "Give text, a number, a list or a dict."))


def in_python_words(finding: Finding) -> Finding:
    """A fix that says `cpus: 4` says `cpus=4` to someone who wrote Python."""

    def argument(match: re.Match[str]) -> str:
        key, value = match[1] + "_" * (match[1] in _PYTHON_WORDS.values()), match[2] or ""
        if value in ("true", "false"):
            return f"`{key}={value.title()}`"
        return f"`{key}={value}`" if re.fullmatch(r"[\d.]*", value) else f'`{key}="{value}"`'

    if not (finding.file or "").endswith(".py"):
        return finding
    return replace(finding, fix=re.sub(r"`(?!key:)(\w+):(?: ([^`\[{]+))?`", argument, finding.fix))
