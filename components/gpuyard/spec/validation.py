"""Validating plain values against a model, with pydantic's errors put into a user's words."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gpuyard.findings import Finding, InputError, KeyPath, Origin, suggest
from gpuyard.spec.base import BadValueError, Model

M = TypeVar("M", bound=Model)

# What schedulers and other tools call our keys.
_SYNONYMS = {
    "queue": ["partition"],
    "time": ["walltime", "time_limit", "timeout"],
    "gpus": ["gres", "ngpus", "gpu", "gpus_per_node"],
    "cpus": ["ncpus", "cores", "cpus_per_task", "cpus_per_gpu"],
    "memory": ["mem", "ram"],
    "run": ["command", "cmd", "script"],
    "venv": ["pip", "requirements", "virtualenv"],
    "env": ["environment"],
    "mounts": ["binds", "bind", "volumes"],
    "waive": ["waiver", "waivers"],
    "mail": ["mail_user", "email"],
    "after": ["dependency", "depends_on"],
    "account": ["project"],
    "ssh": ["host", "login"],
    "from": ["base", "image"],
    "dockerfile": ["containerfile"],
    "password_secret": ["password", "token"],
}
_OUR_KEY = {synonym: key for key, synonyms in _SYNONYMS.items() for synonym in synonyms}
_MAPPING = ("this should be a mapping.", "Write `key: value` lines below it, indented.")
_WHOLE = ("this should be a whole number.", "Write digits only.")
_WORDING = {
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "tuple_type": ("this should be a list.", "Write it like [a, b]."),
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "int_type": _WHOLE,
    "bool_parsing": ("this should be true or false.", "Write true or false."),
}


def validate(model: type[M], data: object, origin: Origin, subject: str) -> M:
    """`subject` opens each message, as in "job `train`"."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(*(_finding(model, detail, origin, subject) for detail in error.errors())) from None


def _finding(model: type[Model], detail: ErrorDetails, origin: Origin, subject: str) -> Finding:
    path: KeyPath = tuple(key for key in detail["loc"] if key != "[key]")
    context = detail.get("ctx", {})
    rule = "invalid-value"
    if isinstance(bad := context.get("error"), BadValueError):
        cause, fix = bad.cause, bad.fix
        path = (*path, bad.key) if bad.key else path
    elif detail["type"] == "extra_forbidden":
        rule, cause, fix = "unknown-key", "there is no such key.", _suggest_key(model, path)
    elif detail["type"] == "missing":
        rule, cause, fix = "missing-key", "this key is required.", f"Add `{path[-1]}:`."
    elif detail["type"] == "literal_error":
        cause, fix = f"`{detail['input']}` is not a choice.", f"Use {context['expected']}."
    else:
        said = detail["msg"].replace("Input", "this", 1)
        cause, fix = _WORDING.get(detail["type"], (f"{said}.", f"Change `{detail['input']}` to fit."))
    keys = ".".join(str(key) for key in path if isinstance(key, str))
    return origin.at(*path).error(rule, f"{subject}{f', `{keys}`' if keys else ''}: {cause}", fix)


def _suggest_key(model: type[Model], path: KeyPath) -> str:
    for key in path[:-1]:
        if field := model.written_fields().get(str(key)):
            model = next(models_in(field.annotation), model)
    wrong = str(path[-1]).lower().replace("-", "_")
    return suggest(_OUR_KEY[wrong] if _OUR_KEY.get(wrong) in model.written_keys() else wrong, model.written_keys())


def models_in(annotation: Any) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
