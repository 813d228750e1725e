"""JSON Schema of the files as people write them, which pydantic makes from the models and their forms."""

import json
from typing import Any, Literal, get_args

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from gpuyard import shell, sites
from gpuyard.spec.base import Model
from gpuyard.spec.cluster import fields_of_every_kind
from gpuyard.spec.data import DataSpec
from gpuyard.spec.forms import NULL, SCALAR, Schema, any_case, either
from gpuyard.spec.images import ImageSpec, Registry
from gpuyard.spec.include import PREFIX
from gpuyard.spec.stack import OWNER, command_to_set
from gpuyard.spec.workloads import JobSpec, Notebook, Service

FileKind = Literal["stack", "profile", "include"]
FILE_KINDS: tuple[FileKind, ...] = get_args(FileKind)

_CLUSTER_FIELDS: dict[str, Any] = {name: (field.annotation, field) for name, field in fields_of_every_kind().items()}
_AnyCluster = create_model("Cluster", __base__=Model, **_CLUSTER_FIELDS)


class _Entries(Model):
    """One entry of each section that a stack file and an included file both have."""

    clusters: _AnyCluster = Field(description="Where the work runs.")
    registries: Registry = Field(description="Where images are pushed.")
    images: ImageSpec = Field(description="Images to build.")
    data: DataSpec = Field(description="Data sets and models.")
    notebooks: Notebook = Field(description="Jupyter servers.")
    services: Service = Field(description="Long-running servers.")
    jobs: JobSpec = Field(description="Work that `gpuyard submit` starts.")


# Projects commit the schema, so a definition keeps its name when its model gets another.
_FIRST_NAMES = {"JobSpec": "Job", "ImageSpec": "Image", "NodeSize": "Node", "HostKeys": "PodmanHost"}
# Pydantic gives the bounds of a value that has a validator these names, which JSON Schema would ignore or misread.
_BOUNDS = {"ge": "minimum", "le": "maximum", "minLength": "minItems"}


class _AsWritten(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        """No key is required, since a profile or an included file can supply any. Null counts as a key left out."""
        keys = super().model_schema(schema)["properties"]
        for key, value in keys.items():
            keys[key] = {"description": value.pop("description", "")} | either(value, NULL)
        return _mapping(keys)

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        """Defaults are left out, since they are in parsed units, such as seconds."""
        return self.generate_inner(schema["schema"])

    def literal_schema(self, schema: core_schema.LiteralSchema) -> Schema:
        return {"enum": schema["expected"]}

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        """Pydantic's own would accept any key that doesn't match the keys' pattern."""
        names, values = self.generate_inner(schema["keys_schema"]), self.generate_inner(schema["values_schema"])
        return {"type": "object", "propertyNames": names, "additionalProperties": values}

    def generate_inner(self, schema: Any) -> Schema:
        return _with_standard_bounds(super().generate_inner(schema))

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(_FIRST_NAMES.get(name, name))

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


def _with_standard_bounds(schema: Schema) -> Schema:
    return {
        _BOUNDS.get(word, word): list(map(_with_standard_bounds, value)) if word == "anyOf" else value
        for word, value in schema.items()
    }


def _describe(model: type[Model]) -> tuple[dict[str, Schema], dict[str, Schema]]:
    """Returns the schema of each of the model's keys, and the definitions that those refer to."""
    schema = model.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_AsWritten)
    return schema["properties"], schema["$defs"]


def _shared_sections() -> tuple[dict[str, Schema], dict[str, Schema]]:
    entries, definitions = _describe(_Entries)
    definitions["Cluster"]["properties"]["site"]["examples"] = list(sites.built_in())
    sections = {name: _section(entry.pop("description"), entry) for name, entry in entries.items()}
    files = either({"type": "string"}, {"type": "array", "items": {"type": "string"}}, NULL)
    return sections | {"include": {"description": "Files that several stacks share."} | files}, definitions


def _mapping(keys: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": keys, "additionalProperties": False}


def _section(description: str, entry: Schema) -> Schema:
    entries = {"type": "object", "additionalProperties": entry}
    # `pulumi config set` rewrites an empty section as "".
    return {"description": description} | either(entries, {"enum": [None, ""]})


def _prefixed(sections: dict[str, Schema]) -> dict[str, Schema]:
    return {PREFIX + name: section for name, section in sections.items()}


def _stack() -> Schema:
    secret = _mapping({"secure": {"type": "string"}}) | {"required": ["secure"]}
    secrets = _section(f"Set with {command_to_set('NAME')}.", either(secret, NULL))
    secrets["propertyNames"] = {"pattern": f"^({shell.NAME})$"}
    owner = {"description": "Prefixes names, so that colleagues can share a namespace.", "type": ["string", "null"]}
    owner["pattern"] = f"^({OWNER})?$"
    default = {"description": "The cluster of each workload that names none.", "type": ["string", "null"]}
    shared, definitions = _shared_sections()
    sections = shared | {"secrets": secrets, "owner": owner, "default_cluster": default}
    bare = "|".join(sections)
    sections["renamed_from"] = {"description": "The name that it had before `pulumi stack rename`."} | SCALAR
    config = _mapping(_prefixed(sections)) | {"type": ["object", "null"]}
    # Other programs' keys are theirs, unless they look like a slip for one of ours.
    config["patternProperties"] = {f"^(?!{PREFIX}|(gpu[^:]*:)?({bare})$)": True}
    others = {f"^(?!{PREFIX}|({bare}|{any_case('config')})$)": True}
    return _mapping({"config": config}) | {"patternProperties": others, "definitions": definitions}


def _profile() -> Schema:
    keys, definitions = _describe(_AnyCluster)
    del keys["site"]
    return _mapping(keys) | {"definitions": definitions}


def _include() -> Schema:
    sections, definitions = _shared_sections()
    keys = sections | _prefixed(sections)
    return _mapping(keys | {"config": _mapping(keys) | {"type": ["object", "null"]}}) | {"definitions": definitions}


def text_of(kind: FileKind) -> str:
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"gpuyard {kind}"}
    body = {"stack": _stack, "profile": _profile, "include": _include}[kind]()
    return _laid_out(head | body) + "\n"


def _laid_out(value: object, name: str = "", indent: str = "") -> str:
    """Writes one line for each key of the file, so that a new release makes a short diff where this is committed."""
    flat = json.dumps(value)
    if not isinstance(value, dict) or not (name == "properties" or '"properties"' in flat):
        return flat
    lines = (f"{indent}  {json.dumps(key)}: {_laid_out(item, key, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
