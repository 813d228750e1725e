"""What OpenPBS 23.06 answered, by the name of the case."""

import json
import os
from pathlib import Path

SERVER = "pbs-server"
CASES = {row["case"]: row for row in map(json.loads, Path(__file__).with_name("recordings.jsonl").open())}


class RecordedError(Exception):
    """Ends a command as it ended in a recording, with each (old, new) pair of words swapped."""

    def __init__(self, case, *swaps):
        self.stdout, self.stderr, self.status = (CASES[case][key] for key in ("stdout", "stderr", "exit"))
        for old, new in swaps:
            self.stderr = self.stderr.replace(old, new)


def fail_if(fault, case, *swaps):
    """A fault belongs to one SSH session, so that other tests don't see it."""
    if has_fault(fault):
        raise RecordedError(case, *swaps)


def has_fault(fault):
    return os.environ.get("PBS_REPLAY_FAULT") == fault
