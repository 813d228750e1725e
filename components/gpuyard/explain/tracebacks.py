"""Python's tracebacks in a log that several ranks may have written at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_RANK = re.compile(r"(?:\[(?:rank|default|node )\d+\]: ?| *\d+: )*")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")


@dataclass
class Traceback:
    numbers: list[int] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """This has the last line of each traceback in a chain, the first cause first."""
    is_raised: bool = True

    @property
    def end(self) -> int:
        return self.numbers[-1]


def tracebacks_in(lines: Sequence[str]) -> list[Traceback]:
    found: list[Traceback] = []
    latest: dict[str, Traceback] = {}
    state: dict[str, str] = {}
    for number, line in enumerate(lines):
        prefix = _RANK.match(line)
        assert prefix
        rank, text = prefix[0].strip(), line[prefix.end() :]
        if text.startswith(_CHAINED) and rank in latest:
            state[rank] = "chained"
        elif "Traceback (most recent call last):" in text:
            if state.get(rank) != "chained":
                found.append(Traceback())
                latest[rank] = found[-1]
            state[rank] = "open"
        elif state.get(rank) != "open":
            continue
        elif re.match(r"[A-Za-z_][\w.]*(:|$)", text) and not text.startswith(("srun:", "slurmstepd:")):
            latest[rank].errors.append(text)
            state[rank] = "closed"
        latest[rank].numbers.append(number)
        latest[rank].lines.append(line)
    return [each for each in found if each.errors]
