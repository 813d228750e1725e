"""Parses the output of Slurm's commands."""

import re
from collections import Counter

ACCOUNTS = 'sacctmgr -nP show assoc user="$(id -un)" format=Account'
Record = dict[str, str]
_DIGITS = "[0-9]{1,15}"


def records(text: str, first_key: str) -> list[Record]:
    """Parses `scontrol -o show`. A key's first value counts, since a node's Reason comes last and may hold anything."""
    lines = (line for line in text.splitlines() if line.startswith(f"{first_key}="))
    return [dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line))) for line in lines]


def settings(text: str) -> Record:
    return {name: value.rstrip(" ") for name, value in re.findall(r"(?m)^(\w+) *= (.*)", text)}


def rows(text: str, columns: str) -> list[Record]:
    """Parses the output of `sacctmgr -nP`."""
    names, cells = columns.split(","), (line.split("|") for line in text.splitlines())
    return [dict(zip(names, row, strict=True)) for row in cells if len(row) == len(names)]


def listed(value: str | None) -> list[str]:
    return [] if value in (None, "", "(null)", "N/A") else str(value).split(",")


def pairs(value: str | None) -> Record:
    """Parses a list like `cpu=64,gres/gpu=16`."""
    return {name: amount for name, _, amount in (item.partition("=") for item in listed(value))}


def seconds(value: str | None) -> int | None:
    if not (match := re.fullmatch(f"(?:({_DIGITS})-)?(?:({_DIGITS}):)?({_DIGITS}):({_DIGITS})", value or "")):
        return None
    return sum(int(part) * unit for part, unit in zip(match.groups("0"), (86400, 3600, 60, 1), strict=True))


def gpus_by_type(gres: str | None) -> Counter[str]:
    """Parses a list like `gpu:a100:4(S:0,1),shard:8`. GPUs without a type are counted under the empty string."""
    found: Counter[str] = Counter()
    for item in listed(re.sub(r"\([^()]*\)", "", gres or "")):
        if match := re.fullmatch(rf"gpu(?::([\w.+-]+))??(?::no_consume)?:({_DIGITS})", item):
            found[match[1] or ""] += int(match[2])
    return +found
