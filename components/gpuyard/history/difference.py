"""How two runs differ: in their settings, their software and their code."""

import difflib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from gpuyard import shell
from gpuyard.history.record import Record
from gpuyard.storage.records import MOST_FILE_BYTES

_MOST_FILES_SHOWN = 200


def settings_that_differ(first: Record, second: Record) -> dict[str, tuple[Any, Any]]:
    before, after = _settings(first), _settings(second)
    # What a run learns only once it has started is no difference until then.
    if not (first.run.started and second.run.started):
        before, after = ({k: v for k, v in each.items() if not k.startswith(_LEARNT)} for each in (before, after))
    return {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


_LEARNT = ("digest", "package.", "gpu_models")


def _settings(record: Record) -> dict[str, Any]:
    made, fields = record.declaration(), record.fields()
    return {
        "cluster": fields["cluster"],
        "command": made.command,
        "args": shell.join(made.args) or None,
        **_below("env", made.env),
        **made.request,
        **made.keys,
        **{f"sweep.{axis['name']}": axis["values"] for axis in made.axes},
        "array": made.array,
        "only_points": made.only_points or None,
        **_below("after", made.parents),
        "resumes": made.resumes,
        **_below("data", {name: each["version"] for name, each in made.data.items()}),
        "image": made.image,
        "digest": record.details.digest,
        **_below("package", record.details.packages or {}),
        "gpu_models": fields["gpu_models"],
        **_below("code", fields["code"] or {}),
    }


def _below(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{name}.{key}": value for key, value in values.items()}


def described(key: str, before: Any, after: Any, titles: tuple[str, str]) -> str:
    if any(isinstance(value, str) and "\n" in value.strip() for value in (before, after)):
        return _unified(key, str(before or ""), str(after or ""), titles)
    return f"{key}: {_shown(before)} -> {_shown(after)}"


def _shown(value: Any) -> str:
    return "-" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def code_that_differs(first: Record, second: Record) -> Iterator[str]:
    """Yields a unified diff for each file."""
    codes = [record.declaration().code for record in (first, second)]
    if not (codes[0] and codes[1]) or codes[0]["hash"] == codes[1]["hash"]:
        return
    before, after = (record.control.kept_code(record.run, record.declaration()) for record in (first, second))
    if before is None or after is None:
        yield f"The code of {(first if before is None else second).title} is no longer kept."
        return
    names = sorted(name for name in {*before.sums, *after.sums} if before.sums.get(name) != after.sums.get(name))
    shown = names[:_MOST_FILES_SHOWN]
    old, new = before.read(shown), after.read(shown)
    for name in shown:
        contents = (old.get(name, b""), new.get(name, b""))
        if any(b"\0" in content or len(content) >= MOST_FILE_BYTES for content in contents):
            yield f"{name} differs, and is binary or large."
        else:
            texts = [content.decode(errors="replace") for content in contents]
            yield (
                _unified(name, texts[0], texts[1], (first.title, second.title))
                or f"{name} is new, gone, or ends otherwise."
            )
    if names != shown:
        yield f"{len(names) - len(shown):,} more files differ."
    if not names:
        yield "The code differs only in links or in which files can be run."


def _unified(name: str, before: str, after: str, titles: tuple[str, str]) -> str:
    old, new = (f"{title}/{name}" for title in titles)
    return "\n".join(difflib.unified_diff(before.splitlines(), after.splitlines(), old, new, lineterm=""))
