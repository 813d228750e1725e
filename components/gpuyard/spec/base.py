"""The base of every model, and the plain types that their fields share."""

import os
import re
from dataclasses import dataclass
from graphlib import CycleError
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, core_schema

from gpuyard import shell
from gpuyard.spec.forms import SCALAR, OneOrMore, Schema, WrittenAs

STAND_IN = "STAND-IN"
"""This marks a value that the user has yet to supply."""
TOO_LARGE = 10**15
"""Pulumi changes a number of this size or more, and the product of a few of them may overflow."""


class BadValueError(ValueError):
    """Raised by a validator. `key` names the field at fault when a whole model is being checked."""

    def __init__(self, cause: str, fix: str, key: str | None = None) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause = cause
        self.fix = fix
        self.key = key


class SpelledBool(str):
    """An unquoted `True` or `FALSE`. It is fine as a flag, but not as text, since Pulumi would change its case."""


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        known = cls.written_fields()
        return {key: value for key, value in data.items() if value is not None or key not in known}

    def changed_keys(self, *keys: str) -> dict[str, Any]:
        """Returns those of `keys` that differ from their defaults, as plain data and in the given order."""
        values = self.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=set(keys), warnings=False)
        return {key: values[key] for key in keys if key in values}

    @classmethod
    def written_fields(cls) -> dict[str, FieldInfo]:
        """Returns the fields by the keys that a file has for them, such as `from` for `base`."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def written_keys(cls) -> list[str]:
        return list(cls.written_fields())


def as_text(value: object) -> str:
    if isinstance(value, SpelledBool):
        raise BadValueError(f"Pulumi would change {value} to {value.lower()}.", f'Quote it: "{value}".')
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        raise BadValueError("it has no value.", 'Give it one, or write "" for an empty one.')
    if not isinstance(value, str | int | float):
        raise BadValueError("this should be text.", "Write one value; quote it if it holds `: `, `{` or `[`.")
    if re.search("[\0\ud800-\udfff]", str(value)):
        raise BadValueError("it holds a character that no program can be given.", "Remove the escape.")
    return str(value)


def _line(value: object) -> str:
    text = as_text(value)
    if not text.strip() or re.search(r"[\x00-\x1f\x7f]", text):
        raise BadValueError("this should be one line of text.", "Write it on one line, or remove the key.")
    return text


def _is_too_large(value: str | float) -> bool:
    try:
        return abs(float(value) if isinstance(value, str) else value) >= TOO_LARGE
    except ValueError:
        return False


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise BadValueError(f"{str(value).lower()} is not a number.", "Write a number.")
    if isinstance(value, str | int | float) and _is_too_large(value):
        raise BadValueError("this number is too large.", f"Write one below {TOO_LARGE:,}.")
    return value


@dataclass(frozen=True)
class Matching:
    """Refuses text that doesn't match the pattern, as not being `what`."""

    pattern: str
    what: str
    fix: str

    def _check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise BadValueError(f"`{text}` is not {self.what}.", self.fix)
        return text

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, parsed: CoreSchema, handler: GetJsonSchemaHandler) -> Schema:
        return handler(parsed) | {"pattern": f"^({self.pattern})$", "patternErrorMessage": self.fix}


def _without_cycles(env: dict[str, str]) -> dict[str, str]:
    try:
        shell.in_export_order(env)
    except CycleError as error:
        names = error.args[1]
        cause = f"these values refer to each other in a circle: {' -> '.join(names)}."
        raise BadValueError(cause, "Write one of them out in full.", key=names[0]) from None
    return env


Text = Annotated[str, WrittenAs(str, SCALAR, parse=as_text)]
Line = Annotated[str, WrittenAs(str, SCALAR, parse=_line)]
TextOrNumber = Annotated[str, WrittenAs(str | int | float, SCALAR, parse=as_text)]
LocalPath = Annotated[str, WrittenAs(str | os.PathLike[str], SCALAR, parse=_line)]
Whole = Annotated[int, BeforeValidator(_number)]
Number = Annotated[float, BeforeValidator(_number)]
Lines = Annotated[tuple[Line, ...], OneOrMore]
LocalPaths = Annotated[tuple[LocalPath, ...], OneOrMore]
VariableName = Annotated[
    Line, Matching(shell.NAME, "a variable's name", "Use letters, digits and _, starting with no digit.")
]
Env = Annotated[dict[VariableName, TextOrNumber], AfterValidator(_without_cycles)]
DnsLabel = Annotated[
    Line,
    Matching(
        r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
        "a name that Kubernetes accepts",
        "Use at most 63 lower-case letters, digits and inner hyphens.",
    ),
]
ClusterPath = Annotated[
    Line,
    Matching(r"(/|~/|~$|\$\{?[A-Za-z_]).*", "a full path", "Start it with /, ~/ or a $VARIABLE."),
]
Platform = Annotated[Line, Matching(r"linux/[a-z0-9]+(/v\d+)?", "a platform", "Write linux/amd64 or linux/arm64.")]
Port = Annotated[Whole, Field(ge=1, le=65535)]
SshAddress = Annotated[
    Line,
    Matching(
        r"(\w[\w.@\\-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?",
        "an SSH address",
        "Write user@host, user@host:port, an alias from your ssh_config, or `local`.",
    ),
]
