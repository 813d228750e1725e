"""Makes the TypedDicts of keyword arguments from the models of the stack file."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, reduce
from keyword import iskeyword
from operator import or_
from types import UnionType
from typing import Annotated, Any, Required, TypedDict, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from gpuyard.spec.base import Model
from gpuyard.spec.forms import Form


def typed_dict(name: str, fields: Mapping[str, FieldInfo], without: Collection[str] = (), **own_types: Any) -> Any:
    """A key in `own_types` has that type instead of its field's, and is not required."""
    keys = {}
    for name_in_model, field in fields.items():
        if (key := field.alias or name_in_model) not in without:
            written = written_type(field.rebuild_annotation())
            keys[f"{key}_" if iskeyword(key) else key] = Required[written] if field.is_required() else written
    return TypedDict(name, keys | own_types, total=False)  # type: ignore[operator]


def written_type(annotation: Any) -> Any:
    """The type in which a Python program gives the value of a field that has this annotation."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        written = written_type(arguments[0])
        for form in arguments[1:]:
            if isinstance(form, Form):
                written = form.python_type(written)
        return written
    if origin in (Union, UnionType):
        return reduce(or_, map(written_type, arguments))
    if origin is tuple:
        return Sequence[written_type(arguments[0])]  # type: ignore[misc]
    if origin is dict:
        return Mapping[*map(written_type, arguments)]  # type: ignore[misc]
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return _nested(annotation)
    return annotation


@cache
def _nested(model: type[Model]) -> Any:
    return typed_dict(model.__name__, model.model_fields)
