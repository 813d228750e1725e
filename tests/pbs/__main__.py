"""python -m pbs COMMAND ARGUMENT...: a replay of PBS, which docs/lab.md describes."""

import sys
from importlib import import_module

from .recordings import RecordedError

try:
    sys.exit(import_module(f"{__package__}.{sys.argv[1]}").main(sys.argv[2:]))
except RecordedError as answer:
    sys.stdout.write(answer.stdout)
    sys.stderr.write(answer.stderr)
    sys.exit(answer.status)
