"""What tells two stacks of one name apart: the salt or the key that `pulumi stack init` put in each one's file."""

import re
from contextlib import suppress
from pathlib import Path

from gpuyard.findings import InputError
from gpuyard.plan.short_hash import short_hash
from gpuyard.spec.text_file import is_file, read_text

_KEY = re.compile(r"""(?m)^(?:encryptionsalt|encryptedkey):\s*["']?([^\s"']+)""")


def fingerprint_of(stack_file: Path) -> str:
    """The fingerprint outlasts the state, and is the same in every copy of the file. It is empty on Pulumi Cloud."""
    # A pipe can be read only once, and a file that can't be read is a finding already.
    with suppress(InputError):
        if is_file(stack_file) and (found := _KEY.search(read_text(stack_file, as_it_is=True))):
            return short_hash(found[1])
    return ""
