"""What an unquoted YAML value means to Pulumi, which reads the same file with other rules than PyYAML."""

import re

from gpuyard.spec.base import SpelledBool

_LOOKS_NUMERIC = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|\.(inf|Inf|INF))"
    r"|\.(nan|NaN|NAN)",
    re.ASCII,
)
_LOOKS_LIKE_A_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]+\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?")
_KEPT_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_KEPT_FRACTION = re.compile(r"-?(0\.0{0,3}([1-9]\d*)?|[1-9]\d{0,5}\.\d*)[1-9]", re.ASCII)


def plain_value(text: str) -> object:
    """Returns a scalar's value if Pulumi leaves it alone, and otherwise the text as it was written."""
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "false"):
        return text == "true"
    if text in ("True", "TRUE", "False", "FALSE"):
        return SpelledBool(text)
    if _KEPT_INTEGER.fullmatch(text):
        return int(text)
    if _KEPT_FRACTION.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return text


def changed_by_pulumi(text: str) -> bool:
    """True for `20.10`, `0755`, `1e5`, a date and their like: `pulumi config set` rewrites them."""
    if not isinstance(plain_value(text), str) or text[0] not in "+-.0123456789":
        return False
    return bool(_LOOKS_NUMERIC.fullmatch(text.replace("_", "")) or _LOOKS_LIKE_A_DATE.fullmatch(text))


def is_a_plain_setting(text: str, is_swept: bool) -> bool:
    """True for `1e-4`, `0.00001` and, in a sweep, `1.0`. If Pulumi rewrites these, they stay the same number."""
    is_small = re.fullmatch(r"-?(\d(\.\d{1,9})?[eE]-\d\d?|0\.0{4,20}[1-9]\d{0,9})", text, re.ASCII)
    return bool(is_small or (is_swept and re.fullmatch(r"-?(\d{1,9}\.0|\d(\.\d{1,9})?[eE]\+?\d)", text, re.ASCII)))
