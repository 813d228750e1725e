"""Memory, time, CPUs and GPUs: parsed once, here, into one unit each."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from pydantic import PlainValidator

from gpuyard.spec.base import BadValueError
from gpuyard.spec.forms import WrittenAs, any_case, text_like

_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_MIB = {"k": Fraction(1, 1024), "m": Fraction(1), "g": Fraction(1024), "t": Fraction(1024**2)}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_TIME_UNITS = {"d": "d|days?", "h": "h|hrs?|hours?", "m": "m|mins?|minutes?", "s": "s|secs?|seconds?"}
_SPELLED_TIME = re.compile("".join(rf"(?:(?P<{unit}>{_NUMBER})(?:{words}))?" for unit, words in _TIME_UNITS.items()))
_CLOCK_TIME = re.compile(r"(?:(?P<d>\d{1,6})-)?(?P<h>\d{1,6}):(?P<m>[0-5]?\d):(?P<s>[0-5]?\d)")


def _normalized(value: object) -> str:
    """Returns the text in lower case, with no space between a number and its unit."""
    return re.sub(r"(?<=\d)\s+(?=[a-z])|(?<=[a-z])\s+(?=\d)", "", str(value).strip().lower())


def parse_memory(value: object) -> int:
    """Returns MiB. Every unit is binary, as it is to the schedulers."""
    text = _normalized(value)
    if re.fullmatch(_NUMBER, text):
        cause = f"{text} has no unit: Slurm would read {text} MB, and PBS {text} bytes."
        raise BadValueError(cause, f"Write {text}GB or {text}MB.")
    match = re.fullmatch(rf"({_NUMBER})([kmgt])i?b?", text)
    if not match or not float(match[1]):
        raise BadValueError(f"`{value}` is not a size above zero.", "Write it like 512MB, 90GB or 1.5TB.")
    return math.ceil(Fraction(match[1]) * _MIB[match[2]])


def format_memory(mib: int) -> str:
    return f"{mib // 1024}GB" if mib % 1024 == 0 else f"{mib}MB"


def parse_duration(value: object) -> int:
    """Returns seconds."""
    text = _normalized(value)
    if re.fullmatch(_NUMBER, text):
        cause = f"{text} has no unit: Slurm would read {text} minutes, and PBS {text} seconds."
        raise BadValueError(cause, f"Write {text}m, {text}s or {text}h.")
    if short := re.fullmatch(r"(\d+):(\d+)", text):
        first, second = short.groups()
        cause = (
            f"{text} can be read as {first} hours {second} minutes, "
            f"but Slurm and PBS would read {first} minutes {second} seconds."
        )
        raise BadValueError(cause, f"Write {first}h{second}m or {first}m{second}s.")
    match = _CLOCK_TIME.fullmatch(text) or _SPELLED_TIME.fullmatch(text)
    parts = match.groupdict("0") if match else {}
    seconds = math.ceil(sum(Fraction(amount) * _SECONDS[unit] for unit, amount in parts.items()))
    if not seconds:
        fix = "Write it like 90m, 4h, 1d12h, 4:00:00 or 1-12:00:00."
        raise BadValueError(f"`{value}` is not a time above zero.", fix)
    return seconds


def format_duration(seconds: int) -> str:
    hours, rest = divmod(seconds, 3600)
    amounts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in amounts if amount) or "0s"


def format_clock(seconds: int) -> str:
    """Returns HH:MM:SS, the one form that every scheduler reads alike."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def whole_number(text: str) -> int | None:
    """Parses a number that another program printed. `int` also takes `1_0`, and raises for thousands of digits."""
    return int(text) if re.fullmatch(r"-?[0-9]{1,20}", text) else None


def whole_if_possible(number: float) -> float:
    rounded = round(number, 3)
    return int(rounded) if rounded == int(rounded) else rounded


def parse_cpus(value: object) -> float:
    match = re.fullmatch(rf"({_NUMBER})(m?)", str(value).strip())
    cpus = whole_if_possible(float(match[1]) / (1000 if match[2] else 1)) if match else 0
    if not cpus:
        raise BadValueError(f"`{value}` is not a number of CPUs above zero.", "Write it like 4, 0.5 or 500m.")
    return cpus


@dataclass(frozen=True)
class GpuRequest:
    count: int = 0
    model: str | None = None


def parse_gpus(value: object) -> GpuRequest:
    match = re.fullmatch(r"(?:([A-Za-z0-9](?:[\w. -]*[\w.-])?) *: *)?(\d{1,6})", str(value).strip(), re.ASCII)
    if not match:
        raise BadValueError(f"`{value}` is not a number of GPUs.", "Write it like 8, or V100:8 for a model.")
    return GpuRequest(int(match[2]), match[1] if int(match[2]) else None)


# These patterns are for editors, which see the text before it is normalized.
_AMOUNT = r"\d+(\.\d+)?"
_AMOUNTS_OF_TIME = r"(?=\d)" + "".join(rf"({_AMOUNT}\s*({any_case(words)})\s*)?" for words in _TIME_UNITS.values())
SIZE_SCHEMA = text_like(rf"{_AMOUNT}\s*[kmgtKMGT][iI]?[bB]?", "90GB", "512MB")
_TIME_SCHEMA = text_like(rf"(\d+-)?\d+:[0-5]?\d:[0-5]?\d|{_AMOUNTS_OF_TIME}", "4h", "1d12h", "4:00:00")
_CPUS_SCHEMA = text_like(f"{_AMOUNT}m?", 4, "500m", types=["string", "number"]) | {"exclusiveMinimum": 0}
_GPUS_SCHEMA = text_like(r"([A-Za-z0-9][\w. -]*: *)?\d+", 1, "V100:8", types=["string", "integer"]) | {"minimum": 0}

Memory = Annotated[int, WrittenAs(str, SIZE_SCHEMA, parse=parse_memory)]
Duration = Annotated[int, WrittenAs(str, _TIME_SCHEMA, parse=parse_duration)]
Cpus = Annotated[float, PlainValidator(parse_cpus), WrittenAs(float | str, _CPUS_SCHEMA)]
Gpus = Annotated[GpuRequest, PlainValidator(parse_gpus), WrittenAs(int | str, _GPUS_SCHEMA)]
