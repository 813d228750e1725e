"""JSON Schema of the files as people write them. pydantic's own describes the values after they are parsed.

No key is required, since a profile or an included file can supply any.
"""

import json
from collections.abc import Callable, Iterable
from inspect import getclosurevars
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, PlainValidator
from pydantic.fields import FieldInfo

from gpuyard import shell, sites
from gpuyard.backends.hosts import cluster
from gpuyard.spec import base, limits, scheduled, units, workloads
from gpuyard.spec.base import Model
from gpuyard.spec.cluster import Cluster, fields_of_every_kind
from gpuyard.spec.images import ImageSpec, Registry
from gpuyard.spec.include import PREFIX
from gpuyard.spec.stack import OWNER, command_to_set

Schema = dict[str, Any]
FileKind = Literal["stack", "profile", "include"]
FILE_KINDS: tuple[FileKind, ...] = get_args(FileKind)

_SECTIONS: dict[str, tuple[type[Model], str]] = {
    "clusters": (Cluster, "Where the work runs."),
    "registries": (Registry, "Where images are pushed."),
    "images": (ImageSpec, "Images to build."),
    "notebooks": (workloads.Notebook, "Jupyter servers."),
    "services": (workloads.Service, "Long-running servers."),
    "jobs": (workloads.JobSpec, "Work that `gpuyard submit` starts."),
}
_NUMBER = r"\d+(\.\d+)?"
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_NOTHING: Schema = {"type": "null"}
_PLAIN: dict[object, Schema] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
}
_BOUNDS = {"ge": "minimum", "le": "maximum", "min_length": "minItems"}


def _any_case(word: str) -> str:
    """JSON Schema's patterns have no flags."""
    return "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in word)


def _written(pattern: str, *examples: object, types: object = "string") -> Schema:
    hint = f"Write it like {' or '.join(map(str, examples))}."
    return {"type": types, "pattern": rf"^\s*({pattern})\s*$", "examples": examples, "patternErrorMessage": hint}


def _either(*choices: Schema) -> Schema:
    return {
        "anyOf": [
            part
            for choice in choices
            for part in (choice["anyOf"] if len(choice) == 1 and "anyOf" in choice else [choice])
        ]
    }


_TIME_UNITS = ("d|days?", "h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?")
_SPELLED_TIME = r"(?=\d)" + "".join(rf"({_NUMBER}\s*({_any_case(unit)})\s*)?" for unit in _TIME_UNITS)
_MEMORY = _written(rf"{_NUMBER}\s*[kmgtKMGT][iI]?[bB]?", "90GB", "512MB")
# By the function that parses it, from the schema of what comes out.
_FORMS: dict[object, Callable[[Schema], Schema]] = {
    base._text: lambda _: _SCALAR,
    base._line: lambda _: _SCALAR,
    base._number: lambda number: number,
    base._as_list: lambda many: _either(many["items"], many),
    limits._directive_value: lambda _: _either(_SCALAR, _NOTHING),
    cluster._numbers: lambda numbers: _either({"type": "integer", "minimum": 0}, numbers),
    units.parse_memory: lambda _: _MEMORY,
    units.parse_duration: lambda _: _written(
        rf"(\d+-)?\d+:[0-5]?\d:[0-5]?\d|{_SPELLED_TIME}", "4h", "1d12h", "4:00:00"
    ),
    units.parse_cpus: lambda _: (
        _written(f"{_NUMBER}m?", 4, "500m", types=["string", "number"]) | {"exclusiveMinimum": 0}
    ),
    units.parse_gpus: lambda _: (
        _written(r"([A-Za-z0-9][\w. -]*: *)?\d+", 1, "V100:8", types=["string", "integer"]) | {"minimum": 0}
    ),
    workloads._parse_mount: lambda _: _written(r"[^:]+:[/~$][^:]*(:r[ow])?", "~/data:/data:ro"),
    workloads._storage: lambda storage: _either(_MEMORY, {"enum": ["none", "None", "NONE", False]}, storage),
    scheduled._signal_name: lambda names: _either(
        names, _written(f"({_any_case('sig')})?({_any_case('|'.join(names['enum']).lower())})", "USR2")
    ),
}


class _Describer:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}

    def model(self, model: type[Model]) -> Schema:
        if model.__name__ not in self.definitions:
            fields = fields_of_every_kind() if model is Cluster else model.model_fields
            keys = {field.alias or name: self.field(field) for name, field in fields.items()}
            if model is Cluster:
                keys["site"]["examples"] = list(sites.built_in())
            self.definitions[model.__name__] = _mapping(keys)
        return {"$ref": f"#/definitions/{model.__name__}"}

    def field(self, field: FieldInfo) -> Schema:
        """A key with no value counts as left out."""
        return {"description": field.description} | _either(self.annotated(field.annotation, field.metadata), _NOTHING)

    def type(self, annotation: Any) -> Schema:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self.annotated(arguments[0], arguments[1:])
        if origin in (Union, UnionType):
            choices = [self.type(argument) for argument in arguments if argument is not NoneType]
            return _either(*choices) if choices[1:] else choices[0]
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin is tuple:
            return {"type": "array", "items": self.type(arguments[0])}
        if origin is dict:
            return {
                "type": "object",
                "propertyNames": self.type(arguments[0]),
                "additionalProperties": self.type(arguments[1]),
            }
        if isinstance(annotation, type) and issubclass(annotation, Model):
            return self.model(annotation)
        return _PLAIN.get(annotation, {})

    def annotated(self, annotation: Any, metadata: Iterable[object]) -> Schema:
        notes = [part for note in metadata for part in (note.metadata if isinstance(note, FieldInfo) else [note])]
        schema = self.type(annotation)
        schema = schema | {
            word: getattr(note, name) for note in notes for name, word in _BOUNDS.items() if hasattr(note, name)
        }
        for note in notes:
            if isinstance(note, BeforeValidator | PlainValidator):
                schema = self.parsed_by(note.func, schema, annotation)
            elif isinstance(note, AfterValidator):
                # Any other may change the text, and a later pattern is for what it makes.
                if not (rule := getclosurevars(note.func).nonlocals).get("pattern"):
                    break
                schema = schema | {"pattern": f"^({rule['pattern']})$", "patternErrorMessage": rule["fix"]}
        return schema

    def parsed_by(self, parse: Callable[..., object], result: Schema, annotation: Any) -> Schema:
        if parse in _FORMS:
            return _FORMS[parse](result)
        if parse.__qualname__.startswith(scheduled.short_for.__name__):
            field = annotation.model_fields[getclosurevars(parse).nonlocals["key"]]
            return _either(self.annotated(field.annotation, field.metadata), result)
        # A form that isn't known here must not be marked as wrong.
        return {}

    def sections(self) -> dict[str, Schema]:
        found = {name: _section(self.model(model), text) for name, (model, text) in _SECTIONS.items()}
        files = _either({"type": "string"}, {"type": "array", "items": {"type": "string"}}, _NOTHING)
        return found | {"include": {"description": "Files that several stacks share."} | files}


def _mapping(keys: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": keys, "additionalProperties": False}


def _section(entry: Schema, description: str) -> Schema:
    entries = {"type": "object", "additionalProperties": _either(entry, _NOTHING)}
    # `pulumi config set` rewrites an empty section as "".
    return {"description": description} | _either(entries, {"enum": [None, ""]})


def _prefixed(sections: dict[str, Schema]) -> dict[str, Schema]:
    return {PREFIX + name: section for name, section in sections.items()}


def _stack(describer: _Describer) -> Schema:
    secret = _mapping({"secure": {"type": "string"}}) | {"required": ["secure"]}
    secrets = _section(secret, f"Set with {command_to_set('NAME')}.")
    secrets["propertyNames"] = {"pattern": f"^({shell.NAME})$"}
    owner = {"description": "Prefixes names, so that colleagues can share a namespace.", "type": ["string", "null"]}
    owner["pattern"] = f"^({OWNER})?$"
    sections = describer.sections() | {"secrets": secrets, "owner": owner}
    bare = "|".join(sections)
    config = _mapping(_prefixed(sections)) | {"type": ["object", "null"]}
    # Other programs' keys are theirs, unless they look like a slip for one of ours.
    config["patternProperties"] = {f"^(?!{PREFIX}|(gpu[^:]*:)?({bare})$)": True}
    others = {f"^(?!{PREFIX}|({bare}|{_any_case('config')})$)": True}
    return _mapping({"config": config}) | {"patternProperties": others}


def _profile(describer: _Describer) -> Schema:
    describer.model(Cluster)
    keys = describer.definitions.pop(Cluster.__name__)["properties"]
    return _mapping({key: value for key, value in keys.items() if key != "site"})


def _include(describer: _Describer) -> Schema:
    sections = describer.sections()
    keys = sections | _prefixed(sections)
    return _mapping(keys | {"config": _mapping(keys) | {"type": ["object", "null"]}})


def schema_of(kind: FileKind) -> Schema:
    describer = _Describer()
    body = {"stack": _stack, "profile": _profile, "include": _include}[kind](describer)
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"gpuyard {kind}"}
    return head | body | {"definitions": describer.definitions}


def text_of(kind: FileKind) -> str:
    return _laid_out(schema_of(kind)) + "\n"


def _laid_out(value: object, name: str = "", indent: str = "") -> str:
    """One line for each key of the file: projects commit this, and a new release should be a short diff."""
    flat = json.dumps(value)
    if not isinstance(value, dict) or not (name == "properties" or '"properties"' in flat):
        return flat
    lines = (f"{indent}  {json.dumps(key)}: {_laid_out(item, key, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
