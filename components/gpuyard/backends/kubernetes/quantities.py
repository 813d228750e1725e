"""Kubernetes' quantities as amounts: `1000m` is `1`, and `1024Mi` is `1Gi`."""

import re
from fractions import Fraction

_FACTORS = (
    {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": Fraction(1)}
    | {unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)}
    | {f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)}
)


def parse_quantity(quantity: object) -> Fraction:
    match = re.fullmatch(
        r"([-+]?(?:\d{1,99}(?:\.\d{0,99})?|\.\d{1,99})(?:[eE][-+]?\d{1,3})?)([A-Za-z]*)", str(quantity)
    )
    if not match or match[2] not in _FACTORS:
        raise ValueError(f"`{quantity}` is not a Kubernetes quantity")
    return Fraction(match[1]) * _FACTORS[match[2]]


def cpus_as_stored(cpus: float) -> str:
    """This is the form that the API server gives back, so that a refresh finds no difference."""
    millis = round(cpus * 1000)
    return f"{millis}m" if millis % 1000 else str(millis // 1000)


def quantity(mib: int) -> str:
    unit, size = next(pair for pair in (("Ti", 1024**2), ("Gi", 1024), ("Mi", 1)) if mib % pair[1] == 0)
    return f"{mib // size}{unit}"
