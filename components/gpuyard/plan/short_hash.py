"""The hash in versions and names. It must never change, since deployed stacks depend on it."""

import hashlib
import json


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
