"""The hash by which versions and names are told apart. What users have stored depends on it."""

import hashlib
import json


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
