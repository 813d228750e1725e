"""Writes api/keys.pyi from the TypedDicts that api/keys.py makes: `python tests/types/make_stub.py`."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, is_typeddict

from gpuyard.api import keys

STUB = Path(__file__).parents[2] / "components/gpuyard/api/keys.pyi"
_HEAD = """\
# Generated from the models by `python tests/types/make_stub.py`. Do not edit it.

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, Required, TypedDict

from pulumi import Output
"""


def _source(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " | ".join(map(_source, sorted(arguments, key=lambda argument: argument is NoneType)))
    if origin:
        return f"{origin.__name__}[{', '.join(map(repr if origin is Literal else _source, arguments))}]"
    return "None" if hint is NoneType else str(hint.__name__)


def _typed_dicts_in(hint: Any) -> Iterator[Any]:
    """Each comes after those that it holds."""
    for inner in hint.__annotations__.values() if is_typeddict(hint) else get_args(hint):
        yield from _typed_dicts_in(inner)
    if is_typeddict(hint):
        yield hint


def stub() -> str:
    lines = [_HEAD]
    for typed in dict.fromkeys(found for value in vars(keys).values() for found in _typed_dicts_in(value)):
        lines.append(f"class {typed.__name__}(TypedDict, total=False):")
        lines += [f"    {key}: {_source(hint)}" for key, hint in typed.__annotations__.items()]
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.check_output(formatter, input="\n".join(lines), text=True, cwd=STUB.parent)


if __name__ == "__main__":
    STUB.write_text(stub())
