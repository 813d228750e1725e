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
