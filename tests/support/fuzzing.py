"""Seeded damage to good input. FUZZ_SEED chooses other cases, and FUZZ_SIZE how many."""

import os
import random
import signal
from contextlib import contextmanager

SPLINTERS = [
    *"'\"`\\$(){}[]<>|&*!?;#=:,~%@/.-_ \t\n\r\0\x1b\x1f\x85é²٣\u2028",
    *(
        "${",
        "$(",
        "<<",
        "**",
        "- ",
        ": ",
        "&a ",
        "*a",
        "<<: ",
        "---\n",
        "!!",
        "~nobody-here/",
        "\\U99999999",
        "\\ud800",
    ),
    *("0", "-1", "1e999", "nan", "9" * 30, "9" * 5000, "x" * 300),
]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**14, "", " ", [], {}, [[]], [None], {"a": None}, {"": {}}, *SPLINTERS]


def seeded(name):
    """Gives the generator once for each case."""
    rng = random.Random(f"{name}{os.environ.get('FUZZ_SEED', '')}")
    return [rng] * int(os.environ.get("FUZZ_SIZE", 20))


def awkward_text(rng, without=""):
    """Text in which every layer between a stack file and a process finds something to interpret."""
    pieces = [*" \t\n\r'\"`$\\(){}[]<>|~*?!#%;&,=:-é訓a\x01\x7f\x85\u2028", "$(id)", "$A", "${A}", "$${A}", "%j", "{{"]
    pieces += ["\nEND\n", "\nEND_\n", "\n#SBATCH --nodes=9", "\\\n"]
    return "".join(rng.choices([piece for piece in pieces if not set(piece) & set(without)], k=rng.randint(0, 10)))


def damaged(rng, text):
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        insert = rng.choice([rng.choice(SPLINTERS), "", text[other : other + rng.choice([1, 5, 40])]])
        text = text[:at] + insert + text[at + rng.choice([0, 0, 1, 1, 3, 20, len(text) * (rng.random() < 0.3)]) :]
    return text


def with_odd_value(rng, data):
    """A copy in which one value, at any depth, is another or is missing."""
    if not (isinstance(data, dict | list) and data) or rng.random() < 0.03:
        return damaged(rng, data) if isinstance(data, str) and rng.random() < 0.5 else rng.choice(ODD_VALUES)
    keys = list(data) if isinstance(data, dict) else range(len(data))
    (key,) = rng.choices(keys, [len(repr(data[key])) ** 0.7 for key in keys])
    copy = data.copy()
    copy[key] = with_odd_value(rng, data[key])
    if rng.random() < 0.04:
        del copy[key]
    return copy


def stretched(rng, text, length):
    """One short piece many times over, which is what makes a regular expression or a loop quadratic."""
    at = rng.randrange(len(text))
    piece = rng.choice([text[at : at + rng.randint(1, 4)], rng.choice(text.splitlines(True)), rng.choice(SPLINTERS)])
    return text[:at] + piece * (length // len(piece)) + rng.choice(["", "?"]) + text[at:]


@contextmanager
def cpu_cap(seconds):
    """Of this process's own CPU time, so that a busy machine doesn't count."""

    def give_up(*_):
        raise AssertionError(f"It took over {seconds} s of CPU.")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
