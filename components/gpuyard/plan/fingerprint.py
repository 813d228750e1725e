"""What tells two stacks of one name apart: the salt or the key that `pulumi stack init` put in each one's file."""

import re
from pathlib import Path

from gpuyard.plan.short_hash import short_hash

_KEY = re.compile(rb"""(?m)^(?:encryptionsalt|encryptedkey):\s*["']?([^\s"']+)""")


def fingerprint_of(stack_file: Path) -> str:
    """It outlasts the state, and is the same in every copy of the file. Pulumi Cloud's stacks have none."""
    try:
        found = _KEY.search(stack_file.read_bytes())
    except OSError:
        return ""
    return short_hash(found[1].decode(errors="replace")) if found else ""
