"""The two ways to write a sweep: each variable's values, or a list of points."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from gpuyard.spec.base import BadValueError, TextOrNumber, VariableName
from gpuyard.spec.forms import SCALAR, AlsoWrittenAs, OneOrMore

_POINTS = {"type": "array", "minItems": 1, "items": {"type": "object", "additionalProperties": SCALAR}}
Sweep = Annotated[
    dict[VariableName, Annotated[tuple[TextOrNumber, ...], OneOrMore, Field(min_length=1)]],
    AlsoWrittenAs(Sequence[Mapping[str, str | int | float]], _POINTS),
]


def as_columns(points: Sequence[Any], env: Any) -> dict[str, Any]:
    """Returns the job's `sweep` and `env`. A point that lacks a variable takes its value from `env`."""
    if not all(isinstance(point, dict) for point in points) or not any(points):
        raise BadValueError("this is not a list of points.", "Write [{LR: 0.1, BS: 32}], or {LR: [0.1, 0.5]}.", "sweep")
    defaults, names = env if isinstance(env, dict) else {}, dict.fromkeys(name for point in points for name in point)
    for number, point in enumerate(points):
        if lacking := [name for name in names if name not in point and name not in defaults]:
            raise BadValueError(f"point {number} has no {lacking[0]}.", "Give it one, or a default in `env`.", "sweep")
    columns = {name: [point.get(name, defaults.get(name)) for point in points] for name in names}
    rest = {"env": {name: value for name, value in defaults.items() if name not in names}} if defaults else {}
    return {"sweep": columns, **rest}
