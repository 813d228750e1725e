"""Annotations that say how a value is written, where that differs from the type it is parsed into.

A size is an `int` in the model, but is written "90GB". The JSON Schema and the Python API's types are made from these.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, get_args, get_type_hints

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

Schema = dict[str, Any]
NULL: Schema = {"type": "null"}
SCALAR: Schema = {"type": ["string", "number", "boolean"]}


def either(*choices: Schema) -> Schema:
    """Joins schemas into one flat `anyOf`."""
    return {"anyOf": [part for each in choices for part in (each["anyOf"] if each.keys() == {"anyOf"} else [each])]}


def any_case(pattern: str) -> str:
    """Makes a lower-case pattern match either case, since JSON Schema's patterns have no flags."""
    return "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in pattern)


def text_like(pattern: str, *examples: object, types: object = "string") -> Schema:
    hint = f"Write it like {' or '.join(map(str, examples))}."
    return {"type": types, "pattern": rf"^\s*({pattern})\s*$", "examples": list(examples), "patternErrorMessage": hint}


@dataclass(frozen=True, eq=False)
class Form:
    """Pydantic asks a form for its validator and its JSON Schema, and the Python API asks it for its type."""

    parse: Callable[[Any], Any] | None = field(default=None, kw_only=True)
    """This turns the written value into one that the annotated type accepts."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        parsed = handler(source)
        return core_schema.no_info_before_validator_function(self.parse, parsed) if self.parse else parsed

    def python_type(self, parsed: Any) -> Any:
        """`parsed` is the type that the annotations before this one give."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class WrittenAs(Form):
    """The value is written only this way: as `type` in a Python program, and as `schema` says in a file."""

    type: Any
    schema: Schema

    def python_type(self, parsed: Any) -> Any:
        return self.type

    def __get_pydantic_json_schema__(self, parsed: CoreSchema, handler: GetJsonSchemaHandler) -> Schema:
        return dict(self.schema)


@dataclass(frozen=True, eq=False)
class AlsoWrittenAs(Form):
    """The value can be written this way too."""

    type: Any
    schema: Schema

    def python_type(self, parsed: Any) -> Any:
        return self.type | parsed

    def __get_pydantic_json_schema__(self, parsed: CoreSchema, handler: GetJsonSchemaHandler) -> Schema:
        return either(self.schema, handler(parsed))


class _OneOrMore(Form):
    """Lets a single item stand for a list of one."""

    def python_type(self, parsed: Any) -> Any:
        return get_args(parsed)[0] | parsed

    def __get_pydantic_json_schema__(self, parsed: CoreSchema, handler: GetJsonSchemaHandler) -> Schema:
        many = handler(parsed)
        return either(many["items"], many)


OneOrMore = _OneOrMore(parse=lambda value: value if isinstance(value, list | tuple) else [value])


@dataclass(frozen=True, eq=False)
class ShortFor(Form):
    """Lets `name: value` stand for `name: {key: value}`."""

    key: str

    def python_type(self, parsed: Any) -> Any:
        return get_type_hints(parsed)[self.key] | parsed

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: value if isinstance(value, dict) else {self.key: value}, handler(source)
        )

    def __get_pydantic_json_schema__(self, parsed: CoreSchema, handler: GetJsonSchemaHandler) -> Schema:
        mapping = handler(parsed)
        value = handler.resolve_ref_schema(mapping)["properties"][self.key]
        return either(*(choice for choice in value.get("anyOf", [value]) if choice != NULL), mapping)
